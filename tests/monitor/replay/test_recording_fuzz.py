import cv2
import numpy as np
from fuzzing import fuzz, spoil_bytes
from steerwatch.monitor.replay.footage import open_footage
from steerwatch.monitor.replay.image_files import read_image

STEERING = [-0.25, 0.5, 0.125, 0.0, 0.75]
NAMES = [f"center_2020_01_02_03_04_05_{row}00.png" for row in range(5)]
FORMS = {
    "": "C:\\sim\\IMG\\{name}, left.png, right.png, {steering}, 0.9, 0, 30.1",
    "time,speed,image,steering\n": "0.{row},7.5,IMG/{name},{steering}",
    "Steering;Image;Date time\r\n": '{steering};"{name}";2020-01-02 03:04:05.{row}\r',
    "\n": "{name} {steering}",
}


def test_a_spoilt_log_is_refused_or_keeps_its_untouched_rows(tmp_path):
    (tmp_path / "IMG").mkdir()
    for row, name in enumerate(NAMES):
        cv2.imwrite(str(tmp_path / "IMG" / name), np.full((2, 2, 3), row, np.uint8))
    logs = {
        header: [form.format(row=row, name=NAMES[row], steering=STEERING[row]) for row in range(5)]
        for header, form in FORMS.items()
    }

    def read(path):
        footage = open_footage(path)
        assert 0.1 <= footage.fps <= 1000
        return [(seen.image.item(0), seen.reference) for part in footage.clips for seen in part.observations()]

    def check(content, frames):
        lines = content.decode().split("\n")
        for header, rows in logs.items():
            if content.startswith(header.encode()):
                for row, text in enumerate(rows):
                    assert frames.count((row, 20 * STEERING[row])) >= lines.count(text)
        assert all(abs(angle) <= 90 for _, angle in frames)

    samples = [(header + "\n".join(rows) + "\n").encode() for header, rows in logs.items()]
    fuzz(read, samples, tmp_path / "log.csv", check=check)


def test_a_spoilt_image_is_refused_or_is_an_image(tmp_path):
    picture = np.random.default_rng(0).integers(256, size=(9, 12, 3), dtype=np.uint8)
    samples = [cv2.imencode(suffix, picture)[1].tobytes() for suffix in (".png", ".jpg", ".bmp", ".webp", ".tiff")]

    def check(content, image):
        assert (image.dtype, image.shape[2]) == (np.uint8, 3)
        if content in samples:
            decoded = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
            assert np.array_equal(image, decoded[..., ::-1])

    fuzz(read_image, samples, tmp_path / "image.png", check=check, spoil=spoil_bytes)
