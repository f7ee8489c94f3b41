import numpy as np
import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.scenarios.embedded.ground import TEXEL, TILE, paint_ground
from steerwatch.scenarios.embedded.roads import roads_about
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.scenario import RouteSpec, load_scenario, scenario_from

POINTS = [(0, 0), (40, 0)]
ACROSS = np.arange(-5.45, 2, TEXEL)  # the asphalt of a two-way street


def painted(**look):
    """The red of the ground across the road, as a function of the metres along it."""
    roads = roads_about(Route(np.array(POINTS, float)), RouteSpec(points=POINTS, **look))
    ground = paint_ground(roads, np.random.default_rng(0))

    def across(along):
        column = int((along - ground.origin[0]) / TEXEL)
        rows = ((ACROSS - ground.origin[1]) / TEXEL).astype(int)
        texels = ground.tiles[ground.places[rows // TILE, column // TILE], rows % TILE * TILE + column % TILE]
        return (texels & 255).astype(float)

    return across


def lines(red, contrast=1.5):
    bright = np.flatnonzero(red > contrast * np.median(red))
    runs = np.split(bright, np.flatnonzero(np.diff(bright) > 1) + 1)
    return pytest.approx([ACROSS[run].mean() for run in runs if len(run)], abs=0.15)


@pytest.mark.parametrize(
    ("look", "offsets"),
    [
        ({}, [-5.25, -1.75, 1.75]),
        ({"centre_line": "none"}, [-5.25, 1.75]),
        ({"edge_lines": False}, [-1.75]),
        ({"faded": 1}, []),
    ],
)
def test_lines_lie_where_the_route_says(look, offsets):
    assert offsets == lines(painted(**look)(10))


def test_an_unmarked_stretch_has_no_lines():
    across = painted(unmarked=(10, 20))
    assert lines(across(9.5)) == [-5.25, -1.75, 1.75] and lines(across(20.5)) == [-5.25, -1.75, 1.75]
    assert lines(across(10.5)) == [] and lines(across(19.5)) == []


def test_false_lines_veer_off_and_stay_on_the_asphalt():
    across = painted(false_lines={"along": (10, 30), "shift": -4})
    assert lines(across(15), 2) == [-2.25, 1.25]  # a quarter of the way, an eighth of the shift
    assert lines(across(31)) == [-5.25, -1.75, 1.75]


def test_surfaces_differ_in_shade_and_cobbles_in_texture():
    asphalt, concrete, cobbles = (painted(surface=name, faded=1)(10.1) for name in ("asphalt", "concrete", "cobbles"))
    assert np.median(concrete) / np.median(asphalt) == pytest.approx(1.65, abs=0.03)
    assert np.abs(np.diff(cobbles)).mean() > 3 * np.abs(np.diff(asphalt)).mean()


def test_unset_keys_are_not_written():
    written = load_scenario("curves").model_dump()
    assert "family" not in written
    assert set(written["route"]) == {
        *("points", "town", "opendrive", "lane_width", "lanes_left", "lanes_right", "oncoming", "roundabout")
    }


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"route": {"points": POINTS, "opendrive": "a.xodr", "faded": 0.5}}, "remove `faded` or `opendrive`"),
        ({"route": {"points": POINTS}, "carla": {"points": POINTS, "surface": "red"}}, "remove `carla.surface`"),
        ({"route": {"points": POINTS, "unmarked": [20, 10]}}, "least, greatest"),
    ],
)
def test_a_look_that_cannot_be_drawn_is_refused(values, message):
    with pytest.raises(SteerwatchError, match=message):
        scenario_from({"name": "s", **values}, "here")
