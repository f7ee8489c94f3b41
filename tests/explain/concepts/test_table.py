import csv
import io
from itertools import product
from pathlib import Path

import pytest
from fuzzing import fuzz
from steerwatch.errors import SteerwatchError
from steerwatch.explain.concepts.table import read_labels, table_theories
from steerwatch.tools.library.concepts import concepts

HEADER = "name,Skids,Wet,Fast,Ice"


def lines(yes="1", no="0"):
    """Skids = Ice or (Wet and Fast)."""
    rows = [(ice or (wet and fast), wet, fast, ice) for wet, fast, ice in product([False, True], repeat=3)] * 10
    return [HEADER, *(",".join([f"{n}.png", *(yes if cell else no for cell in row)]) for n, row in enumerate(rows))]


@pytest.fixture
def table(tmp_path):
    def write(rows):
        (tmp_path / "table.csv").write_text("\n".join(rows), encoding="utf-8")
        return tmp_path / "table.csv"

    return write


def test_type_a_is_a_war_train_or_an_empty_train(outside_data):
    [theory] = concepts(outside_data / "xtrains" / "typeA_all.csv", target="TypeA").to_dict()["theories"]
    assert sorted(theory["clauses"]) == [["EmptyTrain"], ["WarTrain"]]
    assert (theory["formula"], theory["fidelity"], theory["optimal"]) == ("WarTrain or EmptyTrain", 1, True)


@pytest.mark.parametrize(
    "rows",
    [
        lines(),
        lines("TRUE", "FALSE"),
        ["Skid pan, March", "", *(line.replace(",", ";") for line in lines("yes", "no"))],
        [line.replace(",", ";").replace(".0", ",0") for line in lines("1.0", "0.0")],
    ],
)
def test_tables_as_people_save_them(table, rows):
    analysis = table_theories(table(rows), ["skids"])
    assert [(theory.target, theory.formula) for theory in analysis.theories] == [("Skids", "Ice or (Wet and Fast)")]
    assert "'name'" in analysis.notes[0]


def test_an_empty_cell_is_unknown_rather_than_false(table):
    analysis = table_theories(table([*lines(), "x.png,1,,0,0"]), ["Skids"])
    assert analysis.frames == 80
    assert "line 82" in analysis.notes[1]


def test_rows_of_one_episode_are_held_out_together(table):
    rows = [f"{line},{'episode' if not number else int(number > 37)}" for number, line in enumerate(lines())]
    analysis = table_theories(table(rows), ["Skids"])
    assert analysis.held_out_by == "rows, by episode"
    assert analysis.theories[0].held_out in (37, 43)


def test_the_command_says_when_the_concepts_are_not_enough(cli, table):
    printed = cli("concepts", table([line.rsplit(",", 1)[0] for line in lines()]), "--target", "Skids").stdout
    assert "NOT ENOUGH" in printed
    with pytest.raises(SteerwatchError, match="--target"):
        concepts(table(lines()))


@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [
        (lines(), "Slides", "needs a header with Slides.*'Skids'"),
        (lines(), "name", "line 2: 'name' is '0.png'"),
        ([*lines(), "x.png,1,2,0,0"], "Skids", "line 82: 'Wet' is '2'"),
        (lines()[:9], "Skids", "8 complete rows"),
        (lines("0"), "Skids", "the same in every row"),
        (["name,Skids,Wet,wet,Ice", *lines()[1:]], "Skids", "2 columns named"),
        (["name,Skids,Wet,!Fast,Ice", *lines()[1:]], "Skids", "column 4"),
        ([line.rsplit(",", 3)[0] for line in lines()], "Skids", "has no concepts"),
        ([], "Skids", "needs a header"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(table, rows, target, message):
    with pytest.raises(SteerwatchError, match=message):
        table_theories(table(rows), [target])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["step,Kerb", "1,1"], "run and step"),
        (["run,step,Kerb", "c,1,1"], "line 2: the run 'c'"),
        (["run;step;Kerb", "a;500;1", "a;1.000;1"], "line 3"),
        (["run,step,Kerb", "a,1.5,1"], "whole numbers"),
        (["run,step,Kerb", "a,1,1", "runs/a,1,0"], "line 3: this frame is also on line 2"),
    ],
)
def test_bad_labels_are_refused_with_the_cause(table, rows, message):
    with pytest.raises(SteerwatchError, match=message):
        read_labels(table(rows), [Path("a"), Path("b")])


def test_no_spoilt_table_of_labels_is_misread(tmp_path):
    def check(content, labels):
        header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), None), skipinitialspace=True)
        if header != ["step", "Kerb", "Wet"] or not all(len(row) == 3 and row[0].isdecimal() for row in rows):
            return
        assert list(labels.rows) == [(0, 0, int(row[0])) for row in rows]
        for name, values in labels.concepts.items():
            cells = [row[header.index(name)] for row in rows]
            assert all(value == int(cell) for cell, value in zip(cells, values, strict=True) if cell in ("0", "1"))

    sample = "\n".join(["step,Kerb,Wet", *(f"{3 * n},{n % 2},{n // 3 % 2}" for n in range(12))]).encode()
    fuzz(lambda path: read_labels(path, [Path("run")]), [sample], tmp_path / "labels.csv", check=check)


def test_no_spoilt_table_breaks_the_search_for_a_theory(tmp_path):
    sample = "\n".join(f"{line},{n // 8 if n else 'episode'}" for n, line in enumerate(lines()[:33])).encode()
    fuzz(lambda path: table_theories(path, ["Skids"]), [sample], tmp_path / "table.csv", cases=25)


@pytest.mark.parametrize(("no", "yes"), [("0.000e+00", "1.000e+00"), ("0,000", "1,000"), ("-0", "+1")])
def test_any_way_to_write_0_and_1_is_read(tmp_path, no, yes):
    rows = [";".join((no, yes)[value] for value in (n % 2, n // 2 % 2, n % 2)) for n in range(60)]
    (tmp_path / "table.csv").write_text("\n".join(["A;B;Out", *rows]))
    assert table_theories(tmp_path / "table.csv", ["Out"]).theories[0].formula == "A"
