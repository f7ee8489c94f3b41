import json

import cv2
import numpy as np
import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.training.recordings import read_recording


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
    recording = written(tmp_path, text)
    assert (recording.names, recording.steering) == (["a.jpg", "b.jpg"], [-0.25, 0.5])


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
    with pytest.raises(SteerwatchError, match=r"1 of 4 images missing: gone\.png"):
        written(tmp_path, rows + "IMG/gone.png,0\n").images()


def test_steering_in_other_units_needs_its_scale(tmp_path):
    recording = written(tmp_path, "a.jpg,-45.0\n")
    assert recording.degrees(0.1, 20) == [-4.5]
    with pytest.raises(SteerwatchError, match="--steering-scale"):
        recording.degrees(None, 20)
