"""Axes, claims, boundaries, searches and comparisons, on half a second of real driving."""

import shlex
from xml.etree import ElementTree

import pytest
import steerwatch
from steerwatch import Run, SteerwatchError
from steerwatch.tools.library.axes import listed, ranges

pytestmark = pytest.mark.usefixtures("workers_in_process")

# The car is 1.85 m wide and the van 2 m, so they touch within about 1.9 m.
VAN = """
route = { points = [[0, 0], [10, 0]] }
speed = 60
start = { along = 3, offset = [-0.1, 0.1], heading = 0 }
obstacles = [{ kind = "van", along = 10, offset = [-4, 0] }]
"""
QUICK = {"monitor": False, "samples": 8, "allow_mismatch": True, "workers": 1}


@pytest.fixture
def van(tmp_path):
    (tmp_path / "van.toml").write_text(VAN)
    return tmp_path / "van.toml"


def test_any_key_is_an_axis_and_claims_stop_each_cell(van, tmp_path):
    options = {"vary": ["Obstacles.0.Offset=-4,0", "route.surface=red"], "delta": 0.6, "out": tmp_path / "run"}
    result = steerwatch.sweep(van, **options, junit=tmp_path / "verdict.xml", **QUICK)
    assert [cell.parameters for cell in result.cells] == [
        {"obstacles.0.offset": offset, "route.surface": "red"} for offset in (-4, 0)
    ]
    assert [(cell.safe, cell.episodes, cell.finished) for cell in result.cells] == [(12, 12, True), (0, 6, True)]
    assert [claim.verdict for claim in result.claims] == ["safe", "not safe"]
    assert result.verdict == steerwatch.safety(result).verdict == "not safe"
    tests = ElementTree.parse(tmp_path / "verdict.xml").findall(".//testcase")
    assert [test.find("failure") is None for test in tests] == [True, False]
    assert "obstacles.0.offset 0" in tests[1].get("classname")
    assert steerwatch.sweep(van, **options, junit=tmp_path / "verdict.xml", **QUICK).driven == 0
    with pytest.raises(SteerwatchError, match="is not a verdict"):
        steerwatch.sweep(van, **options, junit=van, **QUICK)
    exported = steerwatch.safety(steerwatch.export(result, out=tmp_path / "steps.csv"))
    assert exported.claims == result.claims


def test_a_scenario_states_what_it_expects_and_a_car_that_never_arrives_is_called_that(van, tmp_path, cli):
    van.write_text(VAN.replace("[-4, 0]", "-6") + "horizon = 0.1\n[expect]\nsafety = 0.5\ncompletion = 0.5")
    result = steerwatch.sweep(van, out=tmp_path / "run", **QUICK)
    assert {claim.measure: claim.verdict for claim in result.claims} == {"safety": "safe", "completion": "not safe"}
    assert "The car never arrived" in str(result)
    assert cli("safety", tmp_path / "run").returncode == 3


def test_a_sweep_is_extended_without_driving_anything_twice_and_names_what_fails(van, tmp_path):
    first = steerwatch.sweep(van, error=0.4, out=tmp_path / "run", **QUICK)
    before = first.run.rows().tobytes()
    second = steerwatch.sweep(van, episodes=48, out=tmp_path / "run", **QUICK)
    assert (first.driven, second.driven, second.cells[0].episodes) == (12, 36, 48)
    assert second.run.rows().tobytes().startswith(before)
    assert second.cells[0].chernoff_error is None
    assert "Chernoff" not in str(first)
    assert steerwatch.sweep(van, episodes=48, out=tmp_path / "run", **QUICK).cells == second.cells
    with pytest.raises(SteerwatchError, match="another model or plan"):
        steerwatch.sweep(van, episodes=20, out=tmp_path / "run", **QUICK)

    drawn = second.run.drawn()
    assert drawn[7].keys() == {"start.offset", "obstacles.0.offset", "obstacles.0.shade"}
    assert drawn[7]["obstacles.0.offset"] == pytest.approx(second.run.actors(7)["y"][0])
    assert [factor.key for factor in second.cells[0].factors] == ["obstacles.0.offset"]


def test_a_boundary_is_found_and_resumes_to_the_same_answer(van, tmp_path):
    options = {"vary": "obstacles.0.offset=-4.5..-0.5", "delta": 0.6, "steps": 4, **QUICK}
    whole = steerwatch.boundary(van, out=tmp_path / "whole", **options)
    assert (whole.limit, whole.limits[0].unsafe_at, whole.monotone) == (-2.5, -1.5, True)
    assert whole.episodes <= whole.grid_episodes / 5

    def interrupt(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        steerwatch.boundary(van, out=tmp_path / "parts", progress=interrupt, **options)
    resumed = steerwatch.boundary(van, out=tmp_path / "parts", **options)
    assert 0 < resumed.driven < whole.driven
    assert list(resumed.run.episode_rows()) == list(whole.run.episode_rows())
    assert steerwatch.safety(whole).verdict is None


def test_a_search_finds_a_rare_failure_that_its_file_repeats_and_that_counts_for_nothing(van, tmp_path, cli):
    options = {"vary": {"obstacles.0.offset": (-14, -1.7), "speed": "50..70"}, "weather": "WetNoon", **QUICK}
    begun = steerwatch.search(van, episodes=9, out=tmp_path / "parts", **options)
    result = steerwatch.search(van, episodes=16, out=tmp_path / "parts", **options)
    whole = steerwatch.search(van, episodes=16, out=tmp_path / "whole", **options)
    assert (begun.driven, result.driven, result.episodes) == (9, 7, 16)
    assert result.run.cells == whole.run.cells
    [failure] = result.failures
    assert result.first_failure <= 12
    assert failure.description.startswith("hit a van")
    assert failure.parameters["obstacles.0.offset"] > -2.1
    again = cli.json(*shlex.split(failure.command)[1:], "--headless", "--out", tmp_path / "again")
    assert again["outcome"] == "collision"
    assert Run(tmp_path / "again").rows()["y"].tolist() == result.run.rows(failure.episode)["y"].tolist()
    with pytest.raises(SteerwatchError, match="a search, which sought failures out"):
        steerwatch.safety(result)
    with pytest.raises(SteerwatchError, match="another model or plan"):
        steerwatch.search(van, out=result, **options | {"vary": "speed=50..70"})


def test_two_controllers_are_paired_within_a_run_and_across_two(van, tmp_path):
    van.write_text(VAN.replace("60", "15").replace("along = 10,", "along = 14,").replace("[10, 0]", "[12, 0]"))
    options = QUICK | {"vary": "obstacles.0.offset=0", "episodes": 10}
    off = steerwatch.sweep(van, out=tmp_path / "off", **options)
    on = steerwatch.sweep(van, out=tmp_path / "on", **options | {"monitor": True, "episodes": 8})
    [pair] = steerwatch.compare([off, on]).pairs
    assert (pair.episodes, pair.difference, pair.completion_difference) == (8, 1, 0)
    assert pair.interval[0] > 0
    assert {own.outcomes for own in pair.differing} == {("collision", "stopped")}
    assert steerwatch.compare([on, off]).pairs[0].interval == pytest.approx([-end for end in pair.interval[::-1]])
    with pytest.raises(SteerwatchError, match="No two controllers"):
        steerwatch.compare(on)
    both = {"monitor": None, "on_and_off": True, "policy": ["calibrated", "thesis"], "episodes": 1}
    text = str(steerwatch.compare(steerwatch.sweep(van, out=tmp_path / "four", **options | both)))
    assert len({line for line in text.splitlines() if ", less " in line}) == 6  # a table for every two of the four


def test_axes_are_read_as_people_type_them():
    assert listed(["speed = 30, 40.5", "route.oncoming=True,false", "kind=Box", "along=[1, 2],.5"]) == {
        "speed": [30, 40.5],
        "route.oncoming": [True, False],
        "kind": ["Box"],
        "along": [[1, 2], 0.5],
    }
    assert ranges(["offset=-3..-.5", "along = 60 .. 20"]) == {"offset": (-3, -0.5), "along": (60, 20)}


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("sped=30", "Did you mean speed"),
        ("obstacles.along=30", "say which of obstacles"),
        ("obstacles.1.along=30", "obstacles has 1"),
        ("speed.max=30", "one value"),
        ("speed=30,400", "van with speed = 400"),
        ("speed=30,30", "twice"),
        ("speed", "takes a key and its values"),
        ("speed=20..80", "for `boundary` and `search`"),
        (["speed=30", "Speed=40"], "varied twice"),
        ("impairment.severity=0.5", "impairment.kind"),
    ],
)
def test_a_wrong_axis_is_named(van, vary, message):
    with pytest.raises(SteerwatchError, match=message):
        steerwatch.sweep(van, vary=vary, dry_run=True)
