"""The last resort on small networks: an exact mixed-integer program, solved by HiGHS."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from ..controllers.layers import Floats
from .bounds import HIGH, LOW
from .network import PADDING, Indices, Network

SOLVER_MARGIN = 1e-5  # ten times the solver's own tolerance
INFEASIBLE = 2


def solve_exactly(
    network: Network, state: Floats, unstable: Indices, rival: int, seconds: float
) -> tuple[bool, Floats | None]:
    """Whether `rival` is proved never to have the largest logit; if not, the input on which it comes closest."""
    count, switches = network.neurons, len(unstable)
    floor, bias = network.packed.floor[:count], network.packed.bias[:count].astype(np.float64)
    low, high = state[LOW, :count].astype(np.float64), state[HIGH, :count].astype(np.float64)
    weights, same = _weights(network), sparse.csr_array(sparse.eye_array(count))
    gap = sparse.csr_array(same - weights)  # a neuron's output less its weighted inputs
    on = np.flatnonzero(low >= floor)[network.inputs :]
    logits = network.output.ravel()
    others = np.delete(logits, rival)
    lead = same[others] - same[np.full(len(others), logits[rival])]
    # Columns: each neuron's output, a switch for each open ReLU, and the largest lead of any class over the rival.
    rows = sparse.block_array(
        [
            [gap[on], None, None],
            [gap[unstable], None, None],
            [gap[unstable], sparse.diags_array(-low[unstable]), None],
            [same[unstable], sparse.diags_array(-high[unstable]), None],
            [lead, None, sparse.csr_array(-np.ones((len(others), 1)))],
        ]
    )
    least = np.concatenate([bias[on], bias[unstable], np.full(2 * switches + len(others), -np.inf)])
    most = [bias[on], np.full(switches, np.inf), (bias - low)[unstable], np.zeros(switches + len(others))]
    margin = SOLVER_MARGIN * max(1.0, abs(low[logits]).max(), abs(high[logits]).max())
    result = milp(
        np.append(np.zeros(count + switches), 1.0),
        constraints=LinearConstraint(rows, least, np.concatenate(most)),  # pyright: ignore[reportArgumentType]
        integrality=np.repeat([0, 1, 0], [count, switches, 1]),
        bounds=Bounds(
            np.concatenate([np.maximum(low, floor), np.zeros(switches), [-np.inf]]),  # pyright: ignore
            np.concatenate([np.maximum(high, floor), np.ones(switches), [margin]]),  # pyright: ignore
        ),
        options={"time_limit": seconds, "mip_rel_gap": 0.5},
    )
    return result.status == INFEASIBLE, None if result.x is None else result.x[: network.inputs].astype(np.float32)


def _weights(network: Network) -> sparse.csr_array:
    rows, columns, values, start = [], [], [], network.inputs
    for step in network.steps:
        neurons = start + np.arange(step.bias.size).reshape(*step.bias.shape, 1)
        row, column, value = np.broadcast_arrays(neurons, step.windows.source[:, None], step.weight)
        real = (column != PADDING) & (value != 0)
        rows.append(row[real])
        columns.append(column[real])
        values.append(value[real].astype(np.float64))
        start += step.bias.size
    return sparse.csr_array((np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))), (start, start))
