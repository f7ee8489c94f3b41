import json
import shutil

import cv2
import numpy as np
import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.replay.image_files import read_image
from steerwatch.monitor.replay.recordings import read_recording


def names(recording):
    return [file.name for file in recording.pictures.files]


def written(folder, text, name="log.csv"):
    (folder / name).write_bytes(text.encode())
    return read_recording(folder)


def test_real_logs(outside_data):
    expected = json.loads((outside_data / "driving-logs" / "steering.json").read_text())
    assert len(expected) == 10
    for name, values in expected.items():
        assert read_recording(outside_data / "driving-logs" / name).steering == values, name


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg,-0.25\nb.jpg,0.5\n",
        "a.jpg -0.25\nb.jpg 0.5",
        "\ufeffImage;Steering Angle\r\na.jpg;-0,25\r\n;\r\nb.jpg;0,5\r\n",
        "My drive, Tuesday\n\nSTEERING\tspeed\tFILE_NAME\n-2.5E-1\t3\ta.jpg\n0,5\t3\tb.jpg\n",
        'My drive\n"a.jpg","-0,25"\n\n"b.jpg","0,5"\n',
        "center,left,right,steering,speed\na.jpg, l.jpg, r.jpg, -0.25, 3\nb.jpg, l.jpg, r.jpg, .5, 3",
        "a.jpg, l.jpg, r.jpg, -0,25, 0,1, 0, 3,5\nb.jpg, l.jpg, r.jpg, 0,5, 1, 0, 3\n",
        "a.jpg,,,-0.25,1,0,3\nb.jpg,,,0.5,1,0,3\n",
        "frame,image,steering\n0,a.jpg,\N{MINUS SIGN}0.25\n1,b.jpg,+0.5\n",
    ],
)
def test_forms_that_people_save(tmp_path, text):
    shades(tmp_path, "a.jpg", "b.jpg")
    recording = written(tmp_path, text)
    assert (names(recording), recording.steering) == (["a.jpg", "b.jpg"], [-0.25, 0.5])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a.jpg,-0,25\nb.jpg,0\n", "line 1.*decimal"),
        ("image,steering\na.jpg,0\nb.jpg,0,5\n", "line 3.*decimal"),
        ("a.jpg,l.jpg,r.jpg,-0,25,1,0,3,5\n", "decimal"),
        ("a.jpg,0.1\nb.jpg,nan\n", "line 2.*'nan'"),
        ("a.jpg,0.1\nb.jpg\n", "line 2"),
        ("image,steering\n", "no images"),
        ("", "no images"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, named):
    with pytest.raises(SteerwatchError, match=named):
        written(tmp_path, text)


def test_images_are_found_beside_the_log_and_missing_ones_named(tmp_path):
    for shade, name in enumerate(["IMG/a.png", "one/b.png", "two/b.png"]):
        (tmp_path / name).parent.mkdir()
        cv2.imwrite(str(tmp_path / name), np.full((4, 4, 3), (0, 0, shade), np.uint8))
    rows = "C:\\sim\\IMG\\A.PNG,0\n/elsewhere/one/b.png,0\ntwo/b.png,0\n"
    assert [image[0, 0, 0] for image in written(tmp_path, rows).images()] == [0, 1, 2]
    with pytest.raises(SteerwatchError, match=r"1 of 4 images missing: IMG/gone\.png"):
        written(tmp_path, rows + "IMG/gone.png,0\n").images()


def test_steering_in_other_units_needs_its_scale(tmp_path):
    recording = written(tmp_path, "a.jpg,-45.0\n")
    assert recording.degrees(0.1, 20) == [-4.5]
    with pytest.raises(SteerwatchError, match="--steering-scale"):
        recording.degrees(None, 20)


def shades(folder, *names):
    for shade, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / name), np.full((4, 4, 3), shade, np.uint8))


@pytest.mark.parametrize("root", ["..", "{here}", "/on/another/machine", "D:\\drives"])
def test_namesakes_in_two_folders_are_told_apart(tmp_path, root):
    shades(tmp_path, "dry/IMG/0.png", "wet/IMG/0.png", "dry/IMG/1.png", "wet/IMG/1.png")
    root = root.format(here=tmp_path)
    rows = "".join(f"{root}/{name},0\n" for name in ("dry/IMG/0.png", "wet/IMG/0.png", "wet/IMG/1.png"))
    assert [image.item(0) for image in written(tmp_path / "dry", rows).images()] == [0, 1, 3]
    shutil.rmtree(tmp_path / "wet")
    with pytest.raises(SteerwatchError, match=r"2 of 3 images missing: .*wet/IMG/0\.png"):
        written(tmp_path / "dry", rows).images()


def test_images_named_by_time_may_be_gathered_in_one_folder(tmp_path):
    names = ["center_2020_01_01_00_00_00_000.png", "center_2020_01_02_00_00_00_000.png"]
    shades(tmp_path / "one" / "IMG", *names)
    recording = written(tmp_path / "one", f"/old/one/IMG/{names[0]},0\n/old/two/IMG/{names[1]},0\n")
    assert [image.item(0) for image in recording.images()] == [0, 1]


def test_a_copy_that_differs_from_the_original_it_names_is_refused(tmp_path):
    shades(tmp_path, "original/0.png", "copy/0.png")
    with pytest.raises(SteerwatchError, match="a different image of that name"):
        written(tmp_path / "copy", f"{tmp_path}/original/0.png,0\n").images()


@pytest.mark.parametrize(
    "text",
    [
        "left,centre_cam,right,steering\nl.jpg,a.jpg,r.jpg,0.5\n",
        "leftImage,rightImage,frontImage,steer\nl.jpg,r.jpg,a.jpg,0.5\n",
        "depth,rgb,angle\nd.png,a.jpg,0.5\n",
        "left_1.jpg,a.jpg,right_1.jpg,0.5,1,0,3\n",
        "Bild;Lenkung\na.jpg;0,5\n",
        "image,speed,my_steer_cmd\na.jpg,0.9,0.5\n",
    ],
)
def test_the_centre_camera_and_the_steering_are_found(tmp_path, text):
    shades(tmp_path, "a.jpg")
    recording = written(tmp_path, text)
    assert (names(recording), recording.steering) == (["a.jpg"], [0.5])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("file,v,omega\na.jpg,0.8,0\n", "file, v, omega"),
        ("file,throttle\na.jpg,0.8\n", "file, throttle"),
        ("left,right,steering\nl.jpg,r.jpg,0\n", "centre camera"),
        ("cam0,cam1,steering\nl.jpg,r.jpg,0\n", "cam0, cam1"),
        ("filename,angle\ncenter/1.jpg,0\nleft/1.jpg,0\n", "line 3.*side camera"),
        ("a.jgp,0.5\nb.jpg,0\n", "line 1"),
    ],
)
def test_columns_that_could_be_mistaken_are_named(tmp_path, text, named):
    with pytest.raises(SteerwatchError, match=named):
        written(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "degrees"),
    [
        ("steering", 10),
        ("steer_deg", 0.5),
        ("Steering angle (°)", 0.5),
        ("angleRad", 28.648),
        ("steering [rad]", 28.648),
    ],
)
def test_the_header_gives_the_unit_of_steering(tmp_path, name, degrees):
    recording = written(tmp_path, f"image,{name}\na.jpg,0.5\n")
    assert recording.degrees(None, 20) == pytest.approx([degrees], abs=1e-3)
    assert recording.degrees(-2, 20) == [-1]


def test_a_steering_wheels_angle_is_not_the_road_wheels(tmp_path):
    with pytest.raises(SteerwatchError, match="--steering-scale"):
        written(tmp_path, "image,steering_wheel_angle_deg\na.jpg,30\n").degrees(None, 20)


def timed(folder, name, stamps):
    return written(folder, f"image;steering;{name}\n" + "".join(f"a.jpg;0;{stamp}\n" for stamp in stamps)).timing()


@pytest.mark.parametrize(
    ("name", "stamps", "timing"),
    [
        ("time", ["0", "0,125", "0,25"], (8, ())),
        ("timestamp", [1000, 1125, 1250, 9000, 9125], (8, (3,))),
        ("timestamp", [1_700_000_000 * 10**9 + row * 125 * 10**6 for row in range(4)], (8, ())),
        ("timestamp", [1_700_000_000 + row // 8 for row in range(81)], (8, ())),
        ("Time (ms)", [0, 5, 10], (200, ())),
        ("t", [0, 0.5, 1, 0, 0.5], (2, (3,))),
        ("datetime", ["2024-03-01T23:59:59.900Z", "2024-03-02T00:00:00Z"], (10, ())),
        ("time", ["12:00:59.75", "12:01:00"], (4, ())),
        ("time", [3], None),
        ("time", ["", ""], None),
    ],
)
def test_the_rate_and_the_gaps_come_from_time_stamps(tmp_path, name, stamps, timing):
    assert timed(tmp_path, name, stamps) == timing


@pytest.mark.parametrize("stamps", [[0, 1, 2], [0, 5, 10], [0.3, 0.2, 0.1], [0, "soon"]])
def test_time_stamps_that_give_no_rate_are_refused(tmp_path, stamps):
    with pytest.raises(SteerwatchError, match="--fps"):
        timed(tmp_path, "time", stamps)


def test_udacitys_names_give_the_rate_and_its_last_column_the_speed(tmp_path):
    recording = written(tmp_path, "".join(f"center_2019_12_31_23_59_59_{k}00.jpg,,,0,1,0,10\n" for k in range(4)))
    assert recording.timing() == (10, ())
    assert recording.speeds == pytest.approx([4.4704] * 4)


def test_images_of_other_depths_and_too_many_pixels(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.png"), np.full((2, 2), 0x8000, np.uint16))
    assert read_image(tmp_path / "deep.png").tolist() == [[[128] * 3] * 2] * 2
    (tmp_path / "vast.ppm").write_bytes(b"P6 9000 9000 255 ")
    with pytest.raises(SteerwatchError, match="50,000,000 pixels"):
        read_image(tmp_path / "vast.ppm")
