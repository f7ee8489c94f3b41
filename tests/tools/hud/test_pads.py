from dataclasses import dataclass

import pytest
from fuzzing import fuzz
from steerwatch.errors import SteerwatchError
from steerwatch.tools.hud.pads import Axes, Hands, open_pad, read_wheels

G29 = "Logitech G29 Driving Force Racing Wheel"
CONFIG = "[G29 Racing Wheel]\nsteering_wheel = 0\nclutch = 1\nthrottle = 2\nbrake = 3\nhandbrake = 4\nreverse = 5\n"
MAPPED = {"G29 Racing Wheel": Axes(0, 2, 3)}


@dataclass
class Device:
    name: str
    axes: tuple

    def get_name(self):
        return self.name

    def get_numaxes(self):
        return len(self.axes)

    def get_axis(self, axis):
        return self.axes[axis]


def readings(name, positions, gamepad=False, wheels=None):
    device = Device(name, positions[0])
    pad = open_pad(device, gamepad, wheels or {})
    hands = []
    for device.axes in positions:
        hands.append(pad.read())
    return hands


@pytest.mark.parametrize("name", [G29, "Thrustmaster T300RS"])
def test_a_mapped_wheel_steers_goes_and_brakes(name):
    positions = [(0, 0, 0, 0), (0.02, 1, 1, 1), (-0.5, 1, -1, 1), (0, 1, 1, 0.2), (0, -1, 1, 1)]
    expected = [Hands(), Hands(0.02), Hands(-0.5, go=True), Hands(brake=True), Hands()]
    assert readings(name, positions, wheels=MAPPED) == expected


@pytest.mark.parametrize("name", [G29, "FANATEC CSL Elite"])
@pytest.mark.parametrize("rest", [1, -1])
def test_an_unmapped_wheels_pedal_does_nothing(name, rest):
    positions = [(0.5, 0), (0.5, rest), (0.5, 0.01), (0.5, -rest), (0.5, rest)]
    assert readings(name, positions) == [Hands(0.5)] * 5


def test_pedals_on_a_cable_of_their_own_do_not_steer():
    assert readings("HE Sim", [(1, 1, 1), (0.3, 1, 1)]) == [Hands()] * 2


def test_a_gamepad_is_no_wheel():
    positions = [(-0.5, -1, 0, 0), (0.03, 1, 0, 0)]
    assert readings("Xbox 360 Controller", positions, True, MAPPED) == [Hands(-0.5, go=True), Hands(brake=True)]


def test_a_wheel_takes_its_own_section_and_only_axes_that_it_has(capsys):
    wheels = {"G27 Racing Wheel": Axes(0, 1, 2), **MAPPED}
    assert readings(G29, [(0, 1, 1, -1)], wheels=wheels) == [Hands(brake=True)]
    assert readings(G29, [(0.5, 1, 1)], wheels=wheels) == [Hands(0.5)]
    assert "axis 3" in capsys.readouterr().err


def test_a_config_as_people_keep_it(tmp_path):
    path = tmp_path / "wheel_config.ini"
    assert read_wheels(path) == {}
    text = CONFIG.replace("throttle = 2", "  Throttle=2 ; right pedal") + "[Sensitivity]\nmode = 50%\n"
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert read_wheels(path) == MAPPED
    path.write_text(CONFIG.replace("brake = 3", "brake = x"))
    with pytest.raises(SteerwatchError, match=r"brake in \[G29 Racing Wheel\]"):
        read_wheels(path)


def test_a_spoilt_config_is_refused_or_maps_three_axes(tmp_path):
    def check(content, wheels):
        for axes in wheels.values():
            assert len(set(axes)) == 3
            assert b"\nthrottle = 2\n" not in content or axes.throttle == 2

    fuzz(read_wheels, [CONFIG.encode()], tmp_path / "wheel_config.ini", check=check)
