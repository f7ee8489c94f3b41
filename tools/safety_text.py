"""Safety figures in words, for the terminal and the report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil, floor
from pathlib import Path
from typing import Any

Row = Mapping[str, Any]
LABELS = ("scenario", "weather", "noise", "severity", "parameters", "model", "monitor", "policy", "simulator")


def label(key: str, value: Any) -> str:
    if value is None or value == "":
        return ""
    if key == "parameters":
        return ", ".join(f"{name} {list(own) if isinstance(own, tuple) else own}" for name, own in value.items())
    if key == "monitor":
        return f"monitor {'on' if value else 'off'}"
    if key in ("noise", "severity"):
        return f"{key} {value:g}"
    return f"{value} policy" if key == "policy" else value


def names(rows: Sequence[Row], keys: Sequence[str] = LABELS, always: Sequence[str] = LABELS[:2]) -> list[str]:
    """For each row, the labels that tell it from the others."""
    keys = [key for key in keys if key in always or len({label(key, row[key]) for row in rows}) > 1]
    return [", ".join(filter(None, (label(key, row[key]) for key in keys))) for row in rows]


def cell_names(rows: Sequence[Row]) -> list[str]:
    """The same, with its run and then its number wherever that is still not enough."""
    found = names(rows)
    stems = {row["source"]: Path(row["source"]).name for row in rows}
    sources = stems if len(set(stems.values())) == len(stems) else {source: source for source in stems}
    for more in ([sources[row["source"]] for row in rows], [f"cell {row['cell']}" for row in rows]):
        variety = Counter(name for name, _ in set(zip(found, more, strict=True)))
        found = [f"{name} ({own})" if variety[name] > 1 else name for name, own in zip(found, more, strict=True)]
    return found


def interval(bounds: Sequence[float] | None) -> str:
    """Rounded outwards, so that it claims no more than was shown."""
    return f"{floor(bounds[0] * 1000) / 1000:.3f} to {ceil(bounds[1] * 1000) / 1000:.3f}" if bounds else "-"


def figures(row: Row) -> list[str]:
    return [
        f"{row['safe']}/{row['episodes']}" + (f", {row['undecided']} undecided" if row["undecided"] else ""),
        "-" if row["estimate"] is None else f"{row['estimate']:.3f}",
        interval(row["interval"]),
        "-" if row["chernoff_error"] is None else f"{row['chernoff_error']:.3f}",
        interval(row["clopper_pearson"]),
        *("-" if row[key] is None else f"{row[key]:.1%}" for key in ("completion", "stop_rate")),
    ]


HEADINGS = ("Safe", "Estimate", "Interval", "Chernoff error", "Clopper-Pearson", "Completed", "Stopped")


def table_rows(summary: Row) -> list[tuple[str, Row]]:
    """Each cell, and then each pool of more than one."""
    cells = summary["cells"]
    pools = summary["pooled"]
    marked = [
        name if cell["finished"] else f"{name} (partial)" for name, cell in zip(cell_names(cells), cells, strict=True)
    ]
    pooled = [
        (f"Mean of {pool['cells']} cells" + (f": {name}" if name else ""), pool)
        for name, pool in zip(names(pools, LABELS[5:], ()), pools, strict=True)
        if pool["cells"] > 1
    ]
    return [*zip(marked, cells, strict=True), *pooled]


def caption(cells: Sequence[Row]) -> str:
    """What all the cells share."""
    shared = [label(key, cells[0][key]) for key in LABELS[5:8] if len({cell[key] for cell in cells}) == 1]
    where = {f"the {cell['simulator']} simulator" if cell["simulator"] else "imported trajectories" for cell in cells}
    confidence = " or ".join(sorted({f"{100 * cell['confidence']:g}%" for cell in cells}))
    controller = f" ({', '.join(filter(None, shared))})" if any(shared) else ""
    return f"From {' and '.join(sorted(where))}{controller}. Each interval holds by itself at {confidence} confidence."


def table(summary: Row, chernoff: bool = False) -> str:
    rows = [["Cell", *HEADINGS], *([name, *figures(row)] for name, row in table_rows(summary))]
    rows = rows if chernoff else [[*row[:4], *row[6:]] for row in rows]
    return "\n".join([*aligned(rows), *map(printable, [caption(summary["cells"]), *summary["notes"]])])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table, from its headings and rows. A column without a figure is left out."""
    columns = [list(map(printable, column)) for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    padded = [
        [(text.rjust if place else text.ljust)(max(map(len, column))) for text in column]
        for place, column in enumerate(columns)
    ]
    return list(map("  ".join, zip(*padded, strict=True)))


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
