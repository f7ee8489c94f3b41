"""A benchmark's scores as tables, for the terminal and the report."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..monitor.analysis.scores import Benchmark, FamilyScores, Rate, Scores
from .safety_text import aligned, names, printable

UNKNOWN = "-"


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]  # each begins with its name


def _figure(value: float | None, pattern: str = "{:.3f}") -> str:
    return UNKNOWN if value is None else pattern.format(value)


def _rate(rate: Rate | None) -> str:
    return f"{rate.rate:.3f} ({rate.count}/{rate.of})" if rate else UNKNOWN


def _short_rate(rate: Rate | None) -> str:
    return f"{rate.count}/{rate.of}" if rate else UNKNOWN


def _recalls(recall: Sequence[float | None]) -> list[str]:
    return [_figure(share, "{:.2f}") for share in recall]


MEASURES: dict[str, Callable[[Scores], str]] = {
    "Foretold 1 s ahead by confidence or mutual information": lambda scores: _rate(scores.uncertainty_recall),
    "Mean F3 of any warning, where the cause had begun": lambda scores: _figure(scores.mean_f3),
    "Mean F3, plain": lambda scores: _figure(scores.plain_mean_f3),
    "Mean F3, strict": lambda scores: _figure(scores.strict_mean_f3),
    "Safety where the car alone is below 0.5": lambda scores: _rate(scores.rescue and scores.rescue.safety),
    "Safety in the worst of those cells": lambda scores: _figure(scores.rescue and scores.rescue.worst_safety),
    "Completion in those cells": lambda scores: _rate(scores.rescue and scores.rescue.completion),
    "Needless stops under harmless change": lambda scores: _rate(scores.needless_stops),
    "Ordinary drives warned of by uncertainty or departure": lambda scores: _rate(scores.ordinary_warned),
    "Ordinary drives with any warning": lambda scores: _rate(scores.ordinary_warned_by_any),
    "Expected calibration error": lambda scores: _figure(scores.calibration and scores.calibration.error),
}
FAMILY_HEADINGS = (
    "Safe alone",
    "Safe",
    "Completed",
    "Stopped",
    "Recall 1 s",
    "2 s",
    "3 s",
    "By uncertainty",
    "Warned",
    "ECE",
)
ABLATION_HEADINGS = ("Recall 1 s", "2 s", "3 s", "Mean F3", "Mean F3 without it", "False alarms an hour")


def _parts(benchmark: Benchmark) -> dict[str, Scores]:
    apart = {"tuning": benchmark.tuning, "held out": benchmark.held_out}
    found = {name: scores for name, scores in apart.items() if scores}
    return found | {"all": benchmark.all} if len(found) > 1 else found


def _family_row(row: FamilyScores) -> list[str]:
    name = f"{row.group.replace('_', ' ')}: {row.family}{' (held out)' if row.held_out else ''}"
    outcomes = map(_short_rate, (row.safety_alone, row.safety, row.completion, row.stopped))
    warned = map(_short_rate, (row.uncertainty_recall, row.ordinary_warned))
    return [name, *outcomes, *_recalls(row.recall), *warned, _figure(row.calibration and row.calibration.error)]


def _ablation_rows(benchmark: Benchmark) -> Iterator[list[str]]:
    for part, scores in _parts(benchmark).items():
        for one in scores.ablation:
            f3 = map(_figure, (one.mean_f3, one.mean_f3_without))
            yield [f"{part}: {one.signal}", *_recalls(one.recall), *f3, _figure(one.false_alarms_per_hour, "{:.1f}")]


def _controllers(benchmarks: Sequence[Benchmark]) -> list[str]:
    return names([dict(one) for one in benchmarks], ("model", "policy", "simulator"), ("model",))


def tables(benchmarks: Sequence[Benchmark]) -> Iterator[Table]:
    """The measures, with several controllers side by side; then each one's families and signals."""
    controllers = dict(enumerate(_controllers(benchmarks)))
    parts = list(map(_parts, benchmarks))
    if len(benchmarks) == 1:
        yield _measures(f"Benchmark of {controllers[0]}", list(parts[0].items()))
    else:
        for part in dict.fromkeys(name for own in parts for name in own):
            columns = [(controllers[place], own[part]) for place, own in enumerate(parts) if part in own]
            yield _measures(f"Benchmark, {part} families", columns)
    for place, benchmark in enumerate(benchmarks):
        name = controllers[place]
        yield Table(f"Families: {name}", ("Family", *FAMILY_HEADINGS), list(map(_family_row, benchmark.families)))
        if rows := list(_ablation_rows(benchmark)):
            yield Table(f"Each signal alone: {name}", ("Signal", *ABLATION_HEADINGS), rows)


def _measures(title: str, columns: Sequence[tuple[str, Scores]]) -> Table:
    rows = [[measure, *(figure(scores) for _, scores in columns)] for measure, figure in MEASURES.items()]
    return Table(title, ("Measure", *(name for name, _ in columns)), rows)


def remarks(benchmarks: Sequence[Benchmark]) -> Iterator[str]:
    for name, benchmark in zip(_controllers(benchmarks), benchmarks, strict=True):
        if benchmark.weak_drivers:
            yield f"The figures of {name} take in the cells of {', '.join(benchmark.weak_drivers)}."
        if rescue := benchmark.all.rescue:
            yield f"{name}: the car alone is below 0.5 in {rescue.cells} cells. The worst is {rescue.worst_cell}."
    if not all(one.all.safety and one.all.safety_alone for one in benchmarks):
        yield "Some measures need the same drives with the monitor on and off."


def text(benchmarks: Sequence[Benchmark]) -> str:
    blocks = [[printable(table.title), *aligned([table.headings, *table.rows])] for table in tables(benchmarks)]
    blocks.append(list(map(printable, remarks(benchmarks))))
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
