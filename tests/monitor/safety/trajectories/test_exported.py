"""`safety` on an export is `safety` on its run."""

import random

import pandas as pd
import pytest
from fuzzing import fuzz, spoil_bytes
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.export import export
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.estimates import summarise
from steerwatch.monitor.safety.sources import load_evidence

ENDS = ["completed"] * 4 + ["stopped", "timeout", "collision", "left_safe_set", "blocked", None]
ENDS += [("stopped", {"cause": "crashed", "warning": "severe"})]
RULES = [{"episodes": 6}, {}, {"stop": "sequential", "error": 0.4, "confidence": 0.9}]


def figures(*paths, **options):
    summary = summarise(load_evidence(paths, **options))
    for row in summary["cells"] + summary["pooled"]:
        del row["source"]
    return summary


@pytest.fixture
def swept(logs):
    cells = [
        logs.cell(name='=a;"b"', monitor=on, weather=sky) for sky in ("WetNoon", "ClearNoon") for on in (True, False)
    ]

    def swept(seed):
        rng = random.Random(seed)
        outcomes = [
            ["completed", *rng.choices(ENDS, k=5)],
            *(rng.choices(ENDS, k=rng.choice([0, 3, 6])) for _ in "abc"),
        ]
        return logs.sweep(str(seed), cells, outcomes, seed, **RULES[seed % 3])

    return swept


@pytest.mark.parametrize("seed", range(6))
def test_any_sweep_cut_short_or_not(swept, tmp_path, seed):
    run = swept(seed)
    for out in (tmp_path / "out.csv", tmp_path / "out.parquet"):
        export(Run(run), out)
        for options in ({}, {"half_width": 1.1}, {"half_width": 1.5}, {"half_width": 3}, {"horizon": 0.3}):
            assert figures(out, **options) == figures(run, **options), options
    (tmp_path / "line.csv").write_text("x,y\n0,0\n20,0\n")
    assert figures(out, centreline=tmp_path / "line.csv", half_width=1.5) == figures(run)


def test_exports_may_be_joined_and_saved_again(swept, tmp_path):
    runs = [swept(0), swept(100)]
    tables = []
    for run in runs:
        export(Run(run), run.with_suffix(".csv"))
        tables.append(pd.read_csv(run.with_suffix(".csv")))
    (tmp_path / "cat.csv").write_bytes(b"".join(run.with_suffix(".csv").read_bytes() for run in [*runs, runs[0]]))
    pd.concat(tables).sort_values("step", kind="stable").to_csv(tmp_path / "sorted.csv", sep=";", decimal=",")
    assert figures(tmp_path / "cat.csv") == figures(tmp_path / "sorted.csv") == figures(*runs)


def test_taking_the_failures_out_does_not_raise_the_figure(logs, tmp_path):
    export(Run(logs.sweep("run", [logs.cell()], [["completed", "collision"]], episodes=2)), tmp_path / "all.csv")
    table = pd.read_csv(tmp_path / "all.csv")
    table[table.outcome != "collision"].to_csv(tmp_path / "some.csv")
    [cell] = figures(tmp_path / "some.csv")["cells"]
    assert (cell["safe"], cell["undecided"], cell["episodes"]) == (1, 1, 2)
    table.drop(columns="about").to_csv(tmp_path / "bare.csv")
    with pytest.raises(SteerwatchError, match="export` again"):
        figures(tmp_path / "bare.csv")


@pytest.mark.parametrize(("suffix", "options"), [(".csv", {}), (".parquet", {"spoil": spoil_bytes})])
def test_fuzz(logs, tmp_path, suffix, options):
    run = logs.sweep("run", [logs.cell()], [["completed", "collision"]], episodes=2)
    export(Run(run), sample := tmp_path / f"sample{suffix}")

    def check(_, summary):
        assert sum(cell["safe"] for cell in summary["cells"]) <= 1

    fuzz(
        lambda path: figures(path), [sample.read_bytes()], tmp_path / f"case{suffix}", check=check, cases=60, **options
    )
