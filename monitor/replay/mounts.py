"""The camera that took a recording."""

from ...camera import DEFAULT_CAMERA, SHARP_CAMERA, Camera, Pixels
from ...errors import SteerwatchError
from ...settings import Settings, checked


class Mount(Settings):
    fov: float  # horizontal, degrees
    pitch: float  # degrees down
    height: float  # metres above the road

    def rectified(self, image: Pixels) -> Pixels:
        """As the model's camera would have seen the road."""
        rows, columns = image.shape[:2]
        source = {"width": columns, "height": rows, "fov": self.fov, "pitch": -self.pitch, "above": self.height}
        return SHARP_CAMERA.resample(image, checked(Camera, source, "The recording's camera"))


def mount_of(fov: float | None, pitch: float | None, height: float | None) -> Mount | None:
    """None if nothing is known of it. What is left out is as on the model's camera."""
    if fov is None and pitch is None and height is None:
        return None
    mount = {
        "fov": DEFAULT_CAMERA.fov if fov is None else fov,
        "pitch": -DEFAULT_CAMERA.pitch if pitch is None else pitch,
        "height": DEFAULT_CAMERA.above if height is None else height,
    }
    for name, (least, most, unit) in _LIMITS.items():
        if not least <= mount[name] <= most:
            raise SteerwatchError(f"--{name} must be {least:g} to {most:g} {unit}, not {mount[name]:g}.")
    return Mount(**mount)


_LIMITS = {"fov": (10, 150, "degrees"), "pitch": (-30, 45, "degrees down"), "height": (0.05, 5, "metres")}
