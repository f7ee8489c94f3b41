"""Videos, folders and tubs. Each frame's grey level is its number."""

import json
from math import nan

import av
import cv2
import numpy as np
import pytest
from steerwatch import SteerwatchError, replay
from steerwatch.monitor.replay import judging
from steerwatch.monitor.replay.footage import open_footage
from steerwatch.monitor.replay.recordings import read_recording

STEP = 10  # grey levels from one frame to the next, of 24 in turn
STEERING = [round(number / 50 - 0.2, 2) for number in range(12)]
START = 1_600_000_000_000  # milliseconds


def frame(number):
    return np.full((48, 64, 3), 5 + STEP * (number % 24), np.uint8)


def numbers(images):
    return [int(image.mean() // STEP) for image in images]


def video(path, count=12, codec="libx264"):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 30, {"g": "40"}, width=64, height=48)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame(number))))
        container.mux(stream.encode())
    return path


def images(folder, names):
    folder.mkdir(exist_ok=True)
    for number, name in enumerate(names):
        cv2.imwrite(folder / name, frame(number))


def write(path, *lines):
    path.write_text("".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines))


def assert_holds(path, shown, steering, fps):
    recording = read_recording(path)
    assert numbers(recording.images()) == list(shown)
    assert recording.steering == pytest.approx(steering, nan_ok=True)
    assert (recording.timing() or [None])[0] == fps


@pytest.mark.parametrize(("name", "codec"), [("a.MP4", "libx264"), ("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_a_video_is_read_from_any_place(tmp_path, name, codec):
    [clip] = open_footage(video(tmp_path / name, 500, codec)).clips
    assert (clip.frames, clip.fps) == (500, 30)
    for start in (330, 335, 7, 495, 170, 0):
        assert numbers(seen.image for seen in clip.part(start, 5).observations()) == [
            n % 24 for n in range(start, start + 5)
        ]


@pytest.mark.parametrize(
    ("header", "rows", "steering", "fps"),
    [
        ("frame,steering", [f"{n},{value}" for n, value in enumerate(STEERING)], STEERING, 30),
        (
            "Lap 1\nFrame;Steer",
            [f"{n + 1};{value}".replace(".", ",") for n, value in enumerate(STEERING)],
            STEERING,
            30,
        ),
        ("steering", list(map(str, STEERING)), STEERING, 30),
        ("frame,steering", ["3,0.5", "0,0.1"], [0.1, nan, nan, 0.5] + [nan] * 8, 30),
        ("time_s,steering", ["0,0.1", "0.15,0.2", "0.3,0.3"], [0.1] * 3 + [0.2] * 4 + [0.3] * 5, 30),
        (
            "ts_micro,frame,wheel",
            [f"{START + 50 * n},{n + 1},{value}" for n, value in enumerate(STEERING)],
            STEERING,
            20,
        ),
        (
            "wheel,frame,ts_micro,remark",
            [f"{value},{n + 1},{START + 50 * n},dry" for n, value in enumerate(STEERING)],
            STEERING,
            20,
        ),
    ],
)
def test_a_table_steers_its_video(tmp_path, header, rows, steering, fps):
    write(tmp_path / "drive.csv", header, *rows)
    for path in (video(tmp_path / "drive.mp4"), tmp_path, tmp_path / "drive.csv"):
        assert_holds(path, range(12), steering, fps)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["frame,steering", "0,0", "12,0"], "line 3.*12 frames"),
        (["frame,steering", "4,0", "4,0"], "line 3"),
        (["steering", "0", "0"], "2 rows.*12 frames"),
    ],
)
def test_a_table_that_does_not_fit_its_video_is_refused(tmp_path, lines, message):
    write(video(tmp_path / "drive.mp4").with_suffix(".csv"), *lines)
    with pytest.raises(SteerwatchError, match=message):
        read_recording(tmp_path)


def test_a_playlist_is_no_video(tmp_path):
    video(tmp_path / "other.mp4")
    write(tmp_path / "list.mp4", "ffconcat version 1.0", "file other.mp4")
    with pytest.raises(SteerwatchError, match="not a readable video"):
        read_recording(tmp_path / "list.mp4")


def test_every_damaged_frame_of_a_video_is_named(tmp_path):
    path = video(tmp_path / "drive.avi", codec="mjpeg")
    with av.open(path) as container:
        places = [(packet.pos, packet.size) for packet in container.demux()]
    content = bytearray(path.read_bytes())
    for start, size in (places[4], places[9]):
        content[start : start + size] = bytes(size)
    path.write_bytes(content)
    with pytest.raises(SteerwatchError, match=r"2 of 12 frames.*: 4, 9\."):
        list(read_recording(path).images())


def test_a_folder_is_in_the_order_of_its_numbers(tmp_path):
    images(tmp_path, [f"f{number}.PNG" for number in range(12)])
    (tmp_path / "._f1.png").write_bytes(b"")
    assert_holds(tmp_path, range(12), [nan] * 12, None)


def test_names_without_an_extension(tmp_path):
    images(tmp_path / "images", [f"{number:06}.png" for number in range(12)])
    write(tmp_path / "labels.csv", "frame,steer", *map("{},{}".format, range(12), STEERING))
    assert_holds(tmp_path, range(12), STEERING, None)


def test_names_that_are_nanoseconds(tmp_path):
    stamps = [(START + 100 * number) * 10**6 + 35 for number in range(12)]
    images(tmp_path / "center", [f"{stamp}.jpg" for stamp in stamps])
    write(tmp_path / "log.csv", "frame_id,steering_angle", *map("{},{}".format, stamps, STEERING))
    assert_holds(tmp_path, range(12), STEERING, 10)


def test_sully_chens_log_is_of_the_steering_wheel(tmp_path):
    images(tmp_path, [f"{number}.jpg" for number in range(12)])
    write(
        tmp_path / "data.txt",
        *(f"{n}.jpg {value},2018-07-01 17:09:44:{40 * n + 2}" for n, value in enumerate(STEERING)),
    )
    assert_holds(tmp_path, range(12), STEERING, 25)
    with pytest.raises(SteerwatchError, match="--steering-scale"):
        open_footage(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_tub_leaves_out_what_was_deleted(tmp_path, version):
    names = [f"{number}_cam.jpg" for number in range(12)]
    images(tmp_path / "images" if version == 2 else tmp_path, names)
    records = [{"cam/image_array": name, "user/angle": value} for name, value in zip(names, STEERING, strict=True)]
    if version == 1:
        for number, record in enumerate(records):
            write(tmp_path / f"record_{number}.json", record | {"milliseconds": 50 * number})
        write(tmp_path / "exclude.json", [3, 4])
    else:
        lines = [record | {"_index": n, "_timestamp_ms": START + 50 * n} for n, record in enumerate(records)]
        write(tmp_path / "b.catalog", *lines[:7])
        write(tmp_path / "a.catalog", *lines[7:])
        write(
            tmp_path / "manifest.json", [], [], {}, {}, {"paths": ["b.catalog", "a.catalog"], "deleted_indexes": [3, 4]}
        )
        (tmp_path / "images" / names[3]).write_bytes(b"")
    kept = [0, 1, 2, *range(5, 12)]
    assert_holds(tmp_path, kept, [STEERING[number] for number in kept], 20)


def test_a_failed_replay_names_every_bad_image_and_can_be_tried_again(tmp_path):
    images(tmp_path / "drive", [f"{number}.jpg" for number in range(12)])
    spoilt = [tmp_path / "drive" / f"{number}.jpg" for number in (5, 6, 11)]
    for path in spoilt:
        path.write_bytes(b"")
    with pytest.raises(SteerwatchError, match=r"5\.jpg.*6\.jpg, 11\.jpg"):
        replay(tmp_path / "drive", out=tmp_path / "run", allow_mismatch=True)
    for path in spoilt:
        path.unlink()
    assert replay(tmp_path / "drive", out=tmp_path / "run").frames == 9


def test_a_model_that_does_not_suit_says_so_once(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(30):
        cv2.imwrite(
            tmp_path / f"{number}.png", cv2.resize(rng.integers(256, size=(9, 12, 3), dtype=np.uint8), (128, 96))
        )
    write(tmp_path / "labels.csv", *(f"{number}.png,0" for number in range(30)))
    result = replay(tmp_path, out=tmp_path / "run", fps=10)
    assert f"`steerwatch train {tmp_path} --from shipped --fps=10 --out" in str(result)
    assert result.warned_frames == 0
    assert replay(tmp_path, out=tmp_path / "warned", allow_mismatch=True).warned_frames > 15


def test_a_long_replay_logs_every_step_and_a_frame_a_second(tmp_path, monkeypatch):
    monkeypatch.setattr(judging, "MOST_KEPT", 50)
    run = replay(video(tmp_path / "drive.mp4", 100), out=tmp_path / "run").run
    assert len(run.rows()) == 100
    assert [step for _, step in run.kept() if step > 10] == [30, 60, 90]  # the first are about a warning: it is blank
