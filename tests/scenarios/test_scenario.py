import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS, weather_named

ROAD = "[route]\npoints = [[0, 0], [50, 0]]\n"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("sped = 30\n" + ROAD, "sped: unknown key"),
        ("speed = nan\n" + ROAD, "speed"),
        ("speed = 30,5\n" + ROAD, "line 1"),
        ("speed = 30", "route"),
        ("[route]\npoints = [[0, 0], [0, 0], [50, 0]]", "points 1 and 2"),
        ("[route]\npoints = [[0, 0], [90000, 0]]", "40,000"),
        (ROAD + "[start]\noffset = [1, -1]", "least, greatest"),
        (ROAD + "[start]\noffset = 3", "half_width"),
        (ROAD + "[[obstacles]]\nalong = 20\nkind = 'barel'", "Did you mean barrel"),
        (ROAD + "[[obstacles]]\nalong = 200", "beyond the route"),
        ("x = " + "[" * 5000, "not valid"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, named):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(SteerwatchError, match=named):
        load_scenario(tmp_path / "own.toml")


def test_a_file_from_windows_extends_a_built_in_scenario(tmp_path):
    text = 'extends = "Straight"\r\nspeed = 20\r\n[[obstacles]]\r\nsize = [1, 2, 3]\r\nshade = 0.2\r\nalong = 30\r\n'
    (tmp_path / "own.toml").write_text(text, encoding="utf-8-sig")
    scenario = load_scenario(tmp_path / "own.toml")
    assert (scenario.name, scenario.speed, scenario.route) == ("own", 20, load_scenario("straight").route)
    [box] = draw_episode(scenario, Route.through(scenario.route.points), weather_named("wetnoon"), 3).obstacles
    assert (box.size, box.along, sum(box.colour) / 3) == ((1, 2, 3), 30, pytest.approx(0.2))


def test_weathers_are_the_real_clients():
    presets = pytest.importorskip("carla").WeatherParameters
    assert set(WEATHERS) == {name for name in dir(presets) if name[0].isupper()} - {"Default"}
    for name, weather in WEATHERS.items():
        ours = {key: value for key, value in vars(weather).items() if key != "name"}
        assert ours == pytest.approx({key: getattr(getattr(presets, name), key) for key in ours}), name
