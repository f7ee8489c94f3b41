"""Other people's trajectories: which rows are one episode, how it ended, and the line that it is judged against."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
from fuzzing import fuzz
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.safety.estimates import summarise
from steerwatch.monitor.safety.sources import load_evidence
from steerwatch.monitor.safety.trajectories.centreline import read_centreline
from steerwatch.monitor.safety.trajectories.corridor import arrivals

TURN = np.linspace(0, 2 * np.pi, 121)
LAP = 20 * np.column_stack([np.sin(TURN), 1 - np.cos(TURN)])  # 125.6 m
EIGHT = 40 * np.column_stack([np.cos(TURN), np.sin(2 * TURN) / 2])
STREET = np.column_stack([np.arange(60.0), np.zeros(60)])


@pytest.fixture
def judged(tmp_path):
    (tmp_path / "line.csv").write_text("x,y\n0,0\n60,0\n")

    def judged(*tables, **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(tables))]
        for path, table in zip(paths, tables, strict=True):
            table.to_csv(path, index=False)
        cells = summarise(load_evidence(paths, centreline=tmp_path / "line.csv", half_width=1, **options))["cells"]
        return [(cell["safe"], cell["episodes"]) for cell in cells]

    return judged


def study(name, outcome, steps, episodes=5):
    rng = np.random.default_rng(list(name.encode()))
    rows = [
        (episode, step, begins + step / 10, step * 0.6, rng.uniform(-0.1, 0.1), name, outcome)
        for episode, begins in enumerate(rng.uniform(0, 0.05, episodes))
        for step in range(steps)
    ]
    return pd.DataFrame(rows, columns=["episode", "step", "time", "x", "y", "scenario", "outcome"])


@pytest.mark.parametrize("dropped", [[], ["scenario"], ["scenario", "step"], ["scenario", "step", "time"]])
def test_joined_studies_keep_all_their_episodes(judged, dropped):
    crashes = study("van", "collision", 8)
    arrivals = study("clear", "completed", 15)
    for parts in ([crashes, arrivals], [arrivals, crashes], [arrivals, crashes, arrivals]):
        assert judged(pd.concat(parts).drop(columns=dropped)) == [(5, 10)]


def test_joined_studies_on_a_clock_that_runs_on(judged):
    for later in (100, -100):
        second = study("clear", "completed", 15)
        table = pd.concat([study("van", "collision", 8), second.assign(time=second.time + later)])
        assert judged(table.drop(columns=["scenario", "step"])) == [(5, 10)]


def test_joined_laps_that_end_where_they_began(judged):
    table = pd.concat([study("van", "collision", 21), study("clear", "completed", 21)])
    table["x"] = 6 - abs(table.x - 6)
    for dropped in (["step", "time"], ["step", "time", "scenario"]):
        assert judged(table.drop(columns=dropped)) == [(5, 10)]


def test_episodes_that_were_logged_by_turns_stay_whole(judged):
    table = study("a", "completed", 12)
    for turn in (1, 3, 6):
        by_turns = table.assign(turn=table.step // turn).sort_values(["turn", "episode"], kind="stable")
        assert judged(by_turns) == judged(by_turns[["episode", "x", "y"]]) == [(5, 5)]


def test_rows_may_come_in_any_order_where_that_is_not_ambiguous(judged):
    joined = pd.concat([study("van", "collision", 8), study("clear", "completed", 15)])
    for table in (joined.sample(frac=1, random_state=0), joined[::-1], joined.sort_values(["episode", "step"])):
        assert judged(table) == [(5, 10)]
        with pytest.raises(SteerwatchError, match="two places"):
            judged(table.drop(columns="scenario"))


def test_each_controller_of_a_file_is_a_cell_but_a_state_is_no_controller(judged):
    table = study("a", "completed", 10)
    assert judged(pd.concat([table.assign(model="vi"), study("a", "collision", 5).assign(model="hmc")])) == [
        (5, 5),
        (0, 5),
    ]
    assert judged(table.assign(monitor=table.step > 4, cell=table.step // 2)) == [(5, 5)]
    with pytest.raises(SteerwatchError, match="model changes from 'vi' to 'hmc' in the course of episode 0"):
        judged(table.assign(model=np.where(table.step > 4, "hmc", "vi")))
    with pytest.raises(SteerwatchError, match="a person"):
        judged(table.assign(driver=np.where(table.step > 4, "Human", "network")))


def test_an_episode_in_two_files_is_counted_once(judged):
    table = study("a", "completed", 10, episodes=8)
    assert judged(table, table) == judged(table.assign(episode=table.episode + 50), table) == [(8, 8)]
    assert judged(table[table.episode < 5], table[table.episode > 3]) == [(5, 5), (3, 3)]


@pytest.mark.parametrize(
    ("column", "no", "yes"),
    [
        ("outcome", "completed", "Collision"),
        ("collision", 0, 1),
        ("Collided", False, True),
        ("collisions", "", 2.0),
        ("crash", "no", "yes"),
    ],
)
def test_a_collision_in_any_row_counts(judged, column, no, yes):
    table = study("a", "completed", 10)
    table[column] = [yes if row in (0, 13, 29) else no for row in range(len(table))]
    assert judged(table) == [(2, 5)]
    assert judged(table, horizon=0.6) == [(3, 5)]  # the third is at 0.9 s


def test_a_collision_column_that_cannot_be_read_is_refused(judged):
    with pytest.raises(SteerwatchError, match="'van' in its collision column"):
        judged(study("a", "completed", 3).assign(collision="van"))


def arrives(path, line, finish):
    return arrivals(*path.T, np.array([len(path)]), line, 1.0, finish)[0]


@pytest.mark.parametrize("line", [LAP, LAP[:-1], EIGHT, STREET, np.vstack([STREET, np.add(STREET[::-1], [0, 0.3])])])
def test_only_driving_forwards_to_the_finish_completes(line):
    along = np.append(0, np.cumsum(np.hypot(*np.diff(line, axis=0).T)))
    rng = np.random.default_rng(0)
    for _ in range(20):
        finish = rng.uniform(0.3, 0.97) * along[-1]

        def drive(first, last):
            places = np.linspace(first, last, 80)
            path = np.column_stack([np.interp(places, along, axis) for axis in line.T])
            return path + rng.uniform(-0.1, 0.1, path.shape)

        assert arrives(drive(0, finish + 1), line, finish)
        assert not arrives(drive(0, finish - 1), line, finish)
        assert not arrives(drive(along[-1], along[-1] - 1), line, finish)
        if np.ptp(line[:, 1]) != 0.3:  # there and back is the same road either way
            assert not arrives(drive(along[-1], 0), line, finish)


def test_a_lap_may_begin_before_its_line_and_be_driven_twice():
    assert arrives(np.vstack([LAP[-4:], LAP]), LAP, 120)
    assert not arrives(np.vstack([LAP[-8:], LAP[:9]]), LAP, 120)
    assert arrives(np.vstack([LAP, LAP]), LAP, 240) and not arrives(LAP, LAP, 240)


def read(tmp_path, line):
    pd.DataFrame(line, columns=["x", "y"]).to_csv(tmp_path / "line.csv", index=False)
    return read_centreline(tmp_path / "line.csv")


@pytest.mark.parametrize(
    "line",
    [
        *(np.random.default_rng(seed).permutation(LAP[:: 1 + 3 * seed]) for seed in range(5)),
        LAP[LAP[:, 0].argsort()],
        LAP[sorted(range(len(LAP)), key=str)],
        np.vstack([LAP[:30], LAP[90:29:-1], LAP[91:]]),
        np.roll(LAP[:70], 1, axis=0),
        np.roll(STREET, 20, axis=0),
    ],
)
def test_a_centreline_out_of_order_is_refused(tmp_path, line):
    with pytest.raises(SteerwatchError, match="out of order"):
        read(tmp_path, line)


@pytest.mark.parametrize(
    "line",
    [
        LAP,
        EIGHT,
        np.vstack([LAP, LAP]),
        np.vstack([STREET, STREET[::-1]]),
        [(0, 0), (100, 0), (100, 4), (0, 4)],
        [(0, 0), (80, 0), (80, 30), (200, 30), (200, -60)],
        np.repeat(STREET, 5, axis=0) + np.random.default_rng(0).normal(0, 0.05, (300, 2)),
    ],
)
def test_a_road_is_accepted(tmp_path, line):
    assert read(tmp_path, line) == pytest.approx(np.array(line))


def plain_rows(content):
    """An independent reading, or None where the file is no longer plain CSV."""
    try:
        rows = list(csv.DictReader(io.StringIO(content.decode("ascii")), strict=True))
        return [row | {"x": float(row["x"]), "y": float(row["y"])} for row in rows if None not in row.values()]
    except (ValueError, KeyError, TypeError, csv.Error):
        return None


def test_fuzz_trajectories(tmp_path):
    (tmp_path / "line.csv").write_text("x,y\n0,0\n60,0\n")
    rng = random.Random(0)
    table = pd.concat([study("van", "collision", 3, 2), study("clear", "completed", 4, 2)]).round(2)
    table["collision"] = [int(rng.random() < 0.1) for _ in range(len(table))]
    tables = [table, table[["episode", "step", "x", "y", "outcome"]], table[["episode", "x", "y"]][6:]]

    def load(path):
        cells = load_evidence([path], centreline=tmp_path / "line.csv", half_width=1, finish=1.5)
        summarise(cells)
        return cells

    def check(content, cells):
        """No episode number is called safe throughout that has a collision, or a point outside the corridor."""
        rows = plain_rows(content) or []
        failing = [
            row for row in rows if abs(row["y"]) > 1 or "collision" in (row.get("outcome"), row.get("collision"))
        ]
        failed = {
            name for cell in cells for name, end in zip(cell.episodes, cell.outcomes, strict=True) if end != "completed"
        }
        assert {row["episode"].strip() for row in failing if "episode" in row} <= failed

    samples = [table.to_csv(index=False).encode() for table in tables]
    fuzz(load, samples, tmp_path / "case.csv", check=check, cases=100)


def test_fuzz_centreline(tmp_path):
    def check(content, line):
        if rows := plain_rows(content):
            assert {(row["x"], row["y"]) for row in rows} <= set(map(tuple, line.tolist()))

    sample = pd.DataFrame(LAP[:40:4].round(2), columns=["x", "y"]).to_csv(index=False).encode()
    fuzz(read_centreline, [sample], tmp_path / "case.csv", check=check, cases=100)
