"""Spoilt networks and cases are read rightly or refused. ONNX Runtime says what a network means."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from fuzzing import fuzz, spoil_bytes
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax
from steerwatch.errors import SteerwatchError
from steerwatch.explain.cases import explain_case, read_case
from steerwatch.explain.clock import start_clock
from steerwatch.explain.networks.onnx_file import load_onnx
from steerwatch.explain.networks.onnx_layers import READERS
from steerwatch.explain.ore import check_bias
from steerwatch.explain.problem import Problem
from steerwatch.explain.verify.verifier import Verifier

ODD_NUMBERS = [-2, -1, 0, 1, 1, 2, 2, 3, 4, 7, 400, 10**5, 2**31, 2**62]


def chain(shape, *layers, kind=TensorProto.FLOAT):
    """Each layer is an operator, its constants and its attributes."""
    nodes = []
    weights = []
    name = "input"
    for depth, (operator, constants, attributes) in enumerate(layers):
        own = [numpy_helper.from_array(value, f"c{depth}{k}") for k, value in enumerate(constants)]
        nodes.append(helper.make_node(operator, [name, *(c.name for c in own)], [name := f"v{depth}"], **attributes))
        weights += own
    ends = [helper.make_tensor_value_info("input", kind, shape)], [helper.make_tensor_value_info(name, kind, None)]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def samples():
    def normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    rng = np.random.default_rng(0)
    relu = ("Relu", [], {})
    image = chain(
        [1, 2, 5, 4],
        ("Conv", [normal(2, 2, 2, 2), normal(2)], {"pads": [1, 0, 0, 1], "strides": [1, 1], "dilations": [1, 2]}),
        relu,
        ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 1], "pads": [0, 1, 1, 0]}),
        ("Transpose", [], {"perm": [0, 2, 1, 3]}),
        ("Flatten", [], {"axis": 1}),
        ("Gemm", [normal(3, 18), normal(3)], {"transB": 1, "alpha": 0.3, "beta": 1.5}),
    )
    sequence = chain(
        [1, 6],
        ("Sub", [normal(6)], {}),
        ("Div", [np.float32([3])], {}),
        ("Reshape", [np.array([0, 2, -1])], {}),
        ("Conv", [normal(1, 2, 2)], {"auto_pad": "SAME_UPPER", "strides": [1]}),
        ("Mul", [np.float32([-2])], {}),
        relu,
        ("MatMul", [normal(3, 2)], {}),
        ("Add", [normal(2)], {}),
        ("Softmax", [], {"axis": 2}),
    )
    return [model.SerializeToString() for model in (image, sequence)]


def spoil_network(content, rng):
    if rng.random() < 0.3:
        return spoil_bytes(content, rng)
    try:
        model = onnx.load_model_from_string(content)
        node = rng.choice(model.graph.node)
        odd = rng.choice(ODD_NUMBERS)
        match rng.randrange(8):
            case 0:
                node.op_type = rng.choice(sorted(READERS))
            case 1:
                dims = rng.choice(model.graph.initializer).dims
                dims[rng.randrange(len(dims))] = odd
            case 2:
                rng.choice(model.graph.input[0].type.tensor_type.shape.dim).dim_value = odd
            case 3:
                node.input.reverse()
            case 4:
                rng.choice(model.graph.initializer).data_type = rng.randrange(28)
            case _:
                attribute = rng.choice([own for node in model.graph.node for own in node.attribute])
                if attribute.ints:
                    attribute.ints[rng.randrange(len(attribute.ints))] = odd
                elif attribute.type == attribute.INT:
                    attribute.i = odd
                else:
                    attribute.f = odd
    except (IndexError, ValueError, DecodeError):
        return content
    return model.SerializeToString()


def agrees_with_onnx_runtime(content, network):
    point = np.random.default_rng(0).normal(size=(1, *network.shape)).astype(np.float32)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(content, options, enable_fallback=False)
        expected = session.run(None, {session.get_inputs()[0].name: point})[0].ravel()
    except Exception:  # its errors have no common base; a file that it refuses has no meaning to compare with
        return
    logits = network.logits(point)
    if onnx.load_model_from_string(content).graph.node[-1].op_type == "Softmax":
        logits = softmax(logits)
    if np.isfinite(expected).all():
        assert logits == pytest.approx(expected, abs=1e-3 * float(abs(expected).max(initial=1)))


def test_a_spoilt_network_is_read_rightly_or_refused(tmp_path):
    def read(path):
        network = load_onnx(path)
        problem = Problem.ball(network, np.full(network.shape, 0.25), 0.01, [range(network.inputs)])
        Verifier(problem).check(problem.mask([]), deadline=start_clock() + 0.1)  # compiled code trusts the shapes
        return network

    start_clock()
    fuzz(read, samples(), tmp_path / "net.onnx", check=agrees_with_onnx_runtime, spoil=spoil_network)


def test_a_spoilt_case_is_read_rightly_or_refused(tmp_path):
    def read(path):
        case = read_case(path)
        return case, explain_case(tmp_path / "net.onnx", case, timeout=0.05)

    def check(content, result):
        case, answer = result
        written = json.loads(content)
        for key, value in json.loads(case.model_dump_json(exclude_unset=True)).items():
            assert value == written[key] or np.array_equal(value, np.array(written[key], float))
        assert set(case.include) <= set(answer["explanation"]) <= set(range(answer["features"])) - set(case.exclude)
        json.dumps(answer, allow_nan=False)

    onnx.save(
        chain([1, 3], ("Gemm", [np.float32([[1, 0], [2, 0], [0, 1]]), np.float32([3, 0])], {})), tmp_path / "net.onnx"
    )
    ball = {"input": [0.1, 0.2, 0.3], "eps": 1.5, "valid": [-2, 2], "groups": [[0, 2], [1]], "names": ["a", "b"]}
    box = {"input": [0, 0, 0], "lower": [-1, -1, -1], "upper": [1, 1, 1], "costs": [1, 2, 3], "tolerance": 0}
    box |= {"include": [0], "exclude": [2], "protected": [1]}
    start_clock()
    fuzz(read, [json.dumps(case, indent=1).encode() for case in (ball, box)], tmp_path / "case.json", check=check)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"input": [0], "eps": 1, "eps": 0}', "'eps' 2 times"),
        ('{"input": [0], "eps": true}', "not true or false"),
        ('{"input": ' + "[" * 200_000, "lists and objects"),
    ],
    ids=["twice", "true", "nested"],
)
def test_a_bad_case_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "case.json").write_text(text)
    with pytest.raises(SteerwatchError, match=message):
        read_case(tmp_path / "case.json")


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([("MaxPool", [], {"kernel_shape": [300, 300], "pads": [148] * 4})], "pooling window"),
        ([("MaxPool", [], {"kernel_shape": [1, 1], "pads": [1] * 4})], "nothing but padding"),
        ([("MaxPool", [], {"kernel_shape": [1, 1], "pads": [10**6] * 4})], "padded layer"),
        ([("MaxPool", [], {"kernel_shape": [1, 1], "strides": [-1, 1]})], "at least 1"),
        ([("MaxPool", [], {"kernel_shape": [1, 1], "stride": [2, 2]})], "stride"),
        ([("Dropout", [np.array(0.5, np.float32), np.array(True)], {})], "training mode"),
        ([("Mul", [np.float32([2])], {})] * 1001, "layers; the limit"),
    ],
)
def test_a_bad_network_is_refused_with_the_cause(tmp_path, layers, message):
    onnx.save(chain([1, 1, 4, 4], *layers), tmp_path / "net.onnx")
    with pytest.raises(SteerwatchError, match=message):
        load_onnx(tmp_path / "net.onnx")


def test_no_other_file_is_read(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "other.bin").write_bytes(bytes(8))
    model = chain([1, 2], ("Add", [np.zeros(2, np.float32)], {}))
    [tensor] = model.graph.initializer
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="../other.bin")
    (tmp_path / "inner" / "net.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(SteerwatchError, match="in another file"):
        load_onnx(tmp_path / "inner" / "net.onnx")


@pytest.mark.parametrize(
    ("kind", "layers"),
    [
        (np.float32, [("Gemm", [[[1, 0]], [1e9, 1e9]], {}), ("Add", [[1.5, 1]], {})]),
        (np.float64, [("Gemm", [[[1, 0]], [1e9 + 0.5, 1e9]], {})]),
    ],
)
def test_reading_a_network_rounds_nothing_away(tmp_path, kind, layers):
    """Class 0 leads by x + 0.5."""
    typed = [(operator, list(map(kind, constants)), attributes) for operator, constants, attributes in layers]
    onnx.save(chain([1, 1], *typed, kind=helper.np_dtype_to_tensor_dtype(np.dtype(kind))), tmp_path / "net.onnx")
    network = load_onnx(tmp_path / "net.onnx")
    assert [check_bias(Problem.ball(network, [0], eps), [0]).holds for eps in (0.4, 0.6)] == [True, False]
