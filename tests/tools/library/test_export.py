"""Videos and MCAP files, read back by other libraries."""

import json
from collections import defaultdict

import av
import cv2
import numpy as np
import pytest
from google.protobuf import descriptor_pb2, message_factory
from mcap.reader import make_reader
from steerwatch import SteerwatchError, drive, export
from steerwatch.rules import Level
from steerwatch.tools.hud.panels import LEVEL_COLOURS


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "van.toml").write_text('route.points = [[0, 0], [20, 10]]\nobstacles = [{kind = "van", along = 14}]')
    return drive(folder / "van.toml", monitor=False, out=folder / "run").run


def test_a_video_has_the_hud_at_each_step(run, tmp_path):
    result = export(run, out=tmp_path / "crash.MP4")
    with av.open(str(result.path)) as video:
        frames = [(frame.time, frame.to_ndarray(format="rgb24")[4, -4]) for frame in video.decode(video=0)]
    rows = run.rows(0)
    assert (result.episode, result.rows) == (0, len(rows)) and len(set(rows["warning"])) > 1
    assert [time for time, _ in frames] == pytest.approx(rows["time"])
    banners = np.array([LEVEL_COLOURS[Level(level)] for level in rows["warning"]])
    assert np.abs(np.array([colour for _, colour in frames]) - banners).max() < 12


def decoded(schema, data):
    if schema.encoding == "jsonschema":
        return json.loads(data)
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(schema.data).file)[
        schema.name
    ].FromString(data)


def test_mcap_has_images_poses_and_signals_on_one_clock(run, tmp_path):
    topics = defaultdict(dict)
    with export(run, out=tmp_path / "run.mcap").path.open("rb") as file:
        for schema, channel, message in make_reader(file).iter_messages():
            topics[channel.topic][message.log_time] = decoded(schema, message.data)
    steps = run.steps()
    assert topics.keys() == {"/camera", "/pose", "/tf", "/scene", "/signals"}
    assert all(list(own) == [50_000_000 * step for step in steps["step"]] for own in topics.values())
    now = max(topics["/pose"])
    last = steps.iloc[-1]
    signals = topics["/signals"][now]
    assert (signals["obstacle"], signals["warning"]) == (last["obstacle"], last["warning"])
    pose = topics["/pose"][now].pose
    assert (pose.position.x, pose.position.y) == (last["x"], -last["y"])
    assert 2 * np.degrees(np.arctan2(pose.orientation.z, pose.orientation.w)) == pytest.approx(-last["yaw"])
    van = topics["/scene"][now].entities[0].cubes[1]
    assert van.pose.position.y == pytest.approx(-run.actors(0)["y"].iloc[-1])
    image = cv2.imdecode(np.frombuffer(topics["/camera"][now].data, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert (image == run.view(0, last["step"])).all()


@pytest.mark.parametrize(("name", "message"), [("a.mp4", "no episode 3"), ("a.mcap", "no episode 3"), ("a.gif", "mp4")])
def test_bad_requests_leave_no_file(run, tmp_path, name, message):
    with pytest.raises(SteerwatchError, match=message):
        export(run, out=tmp_path / name, episode=None if name == "a.gif" else 3)
    assert not list(tmp_path.iterdir())
