"""What the page shows of the whole: the verdict, the cells, the questions asked, and tables on the monitor."""

from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...explain.concepts.results import network_label
from ...explain.driving.store import decision_maps
from ...monitor.analysis.benchmark import benchmarks
from ...monitor.analysis.events import first_distances
from ...monitor.analysis.signals import signals_of
from ...monitor.questions import boundary, comparison
from ...monitor.questions.failures import failures_of
from ...monitor.run import Run
from ...monitor.safety.identity import NO_EVIDENCE
from ...monitor.safety.logged import FAILED
from ...monitor.safety.verdicts import judge
from .. import benchmark_text, question_text, safety_text
from ..benchmark_text import Table
from .findings import Findings
from .places import numbers
from .verdict import attention, never_arrived, verdict

NAMED = 3  # sources, in the title
MOST_COMPARED = 400  # cells; every two of one condition are a pair
MOST_DIFFERING = 200  # episodes of a pair
MOST_DOTS = 300  # of a cell, in a plot
NO_PREDICTION = "This needs episodes where the monitor only watched. Sweep with --no-monitor or --on-and-off."
PREDICTION = (
    "From the episodes where the monitor only watched. A failure is foretold if there is a warning in the second that "
    "ends 1, 2 or 3 s before it. F3 weighs ten quiet seconds against each failure. The lead is the median over all "
    "failures, with 0 for one that had no warning. Where episodes are in trouble, as under an impairment, the AUC is "
    "against those in like trouble that survived it, so that noticing the trouble alone earns nothing."
)


def overview(findings: Findings, live: bool = False) -> dict[str, Any]:
    tone, sentences = verdict(findings)
    summary = findings.summary
    sources = [Path(source).name for source in dict.fromkeys(cell.source for cell in findings.cells)]
    return {
        "title": ", ".join(sources[:NAMED])[:200] + f" and {len(sources) - NAMED} more" * (len(sources) > NAMED),
        "made": f"steerwatch {version('steerwatch')}, {datetime.now():%Y-%m-%d %H:%M}",
        "live": live,
        "tone": tone,
        "verdict": sentences,
        "attention": [own._asdict() for own in attention(findings)],
        "caption": safety_text.caption(summary["cells"]) if summary else "",
        "notes": summary["notes"] if summary else [],
        "cells": [_cell(findings, place) for place in range(len(findings.cells))],
        "tables": list(_safety_tables(findings)),
        "boundaries": [_boundary(findings, *own) for own in findings.runs.items() if own[1].settings.get("boundary")],
        "searches": [_search(findings, *own) for own in findings.runs.items() if own[1].settings["kind"] == "search"],
        "comparisons": list(_comparisons(findings)),
        "monitor": list(_monitor_sections(findings)),
        "distances": list(_distances(findings)),
        "reasons": list(_theories(findings)),
        "decisionMaps": list(_decision_maps(findings)),
    }


def _cell(findings: Findings, place: int) -> dict[str, Any]:
    cell = findings.cells[place]
    survey = findings.surveys[place]
    found = {"name": findings.names[place], "searched": findings.is_searched(place)}
    if row := findings.rows.get(place):
        remarks = ["never arrived"] * never_arrived(findings, place) + ["not finished"] * findings.is_unfinished(place)
        figures = {key: row[key] for key in ("episodes", "safe", "estimate", "interval", "completion", "stop_rate")}
        return found | figures | {"shown": safety_text.interval(row["interval"]), "remark": ", ".join(remarks)}
    if found["searched"]:
        return found
    causes = "; ".join(f"{cell.run.alerts[cause]}: {count}" for cause, count in survey.causes.most_common() if cell.run)
    what = NO_EVIDENCE[cell.identity.driving]
    return found | {"watched": [what, survey.frames, survey.causes.total(), causes]}


def _safety_tables(findings: Findings) -> Iterator[Table]:
    if not findings.summary:
        return
    pools = safety_text.table_rows(findings.summary)[len(findings.counting) :]
    if pools:
        rows = [[name, *(figures := safety_text.figures(row))[:3], *figures[5:]] for name, row in pools]
        yield Table("Each controller", ("Cells", "Safe", "Estimate", "Interval", "Completed", "Stopped"), rows)
    if claims := judge([findings.cells[place] for place in findings.counting]).claims:
        rows = [[findings.names[findings.counting[own.place]], own.verdict, own.reason] for own in claims]
        yield Table("Claims, which hold all at once", ("Cell", "Verdict", "Because"), rows)


def _boundary(findings: Findings, source: str, run: Run) -> dict[str, Any]:
    found = boundary.described(run)
    lines = [
        [
            {"value": row["parameters"][found["key"]], "cell": findings.places[source, number]}
            for number in own["cells"]
            if (row := found["cells"][number])["episodes"] and (source, number) in findings.places
        ]
        for own in found["limits"]
    ]
    sentences = list(question_text.limit_sentences(found))
    names = question_text.limit_names(found)
    return {key: found[key] for key in ("key", "delta", "limit")} | {
        "sentences": sentences,
        "lines": lines,
        "names": names,
    }


def _search(findings: Findings, source: str, run: Run) -> dict[str, Any]:
    cells = {place: cell for place, cell in enumerate(findings.cells) if cell.source == source and len(cell.steps)}
    groups = [
        {"cell": findings.places[source, own.episode], "values": safety_text.label("parameters", own.parameters)}
        | own.model_dump(include={"description", "count"})
        for own in failures_of(run)
    ]
    return {
        "name": Path(source).name,
        "keys": list(run.settings["space"]["ranges"]),
        "trials": [
            [place, bool(cell.count(*FAILED)), *dict(cell.cell.parameters).values()] for place, cell in cells.items()
        ],
        "groups": groups,
    }


def _comparisons(findings: Findings) -> Iterator[dict[str, Any]]:
    cells = [findings.cells[place] for place in findings.counting][:MOST_COMPARED]
    if not cells:
        return
    where = {
        (cell.source, episode): (findings.places[cell.source, cell.number], index)
        for cell in cells
        for index, episode in enumerate(cell.episodes.tolist())
    }
    pairs, _ = comparison.compare(cells, False, max(cell.rule.confidence for cell in cells))
    rows = [pair.model_dump() for pair in pairs]
    names = safety_text.names([row["conditions"] for row in rows], safety_text.LABELS[:5])
    for row, name, (first, second) in zip(rows, names, question_text.sides(rows), strict=True):
        sources = row["first"]["source"], row["second"]["source"]
        differing = [
            [*own["outcomes"], *(where[key] for key in zip(sources, own["episodes"], strict=True)), *own["episodes"]]
            for own in row["differing"][:MOST_DIFFERING]
        ]
        yield {key: row[key] for key in ("episodes", "difference", "interval")} | {
            "name": name,
            "sides": [first, second],
            "safety": question_text.signed(row["difference"], row["interval"]),
            "completion": question_text.signed(row["completion_difference"], row["completion_interval"]),
            "finding": question_text.finding(row),
            "differing": differing,
        }


def _figure(value: float | None, pattern: str = "{:.2f}") -> str:
    return "-" if value is None else pattern.format(value)


def _monitor_sections(findings: Findings) -> Iterator[dict[str, Any]]:
    if scored := benchmarks(findings.cells):
        yield {
            "title": "Benchmark",
            "tables": list(benchmark_text.tables(scored)),
            "notes": list(benchmark_text.remarks(scored)),
        }
    if not any(cell.counts and cell.cell.rules for cell in findings.cells):
        return
    labels = {name: info.label for cell in findings.cells for name, info in signals_of(cell).items()}
    headings = "Signal", "Foretold 1 s ahead", "2 s", "3 s", "Mean F3", "AUC at 1 s", "Lead", "False alarms an hour"
    tables = []
    for group in findings.predictions:
        rows = []
        for own in group["detectors"]:
            is_troubled = own["troubled_auc"] or (own["foreseeable"][0] and _any_trouble(findings))
            auc = own["troubled_auc" if is_troubled else "auc"]
            recalls = [_figure(share, "{:.0%}") for share in own["recall"] or [None] * 3]
            rest = _figure(own["overall_lead_time"], "{:.1f} s"), _figure(own["false_alarms_per_hour"], "{:.1f}")
            rows.append(
                [
                    labels.get(own["detector"], own["detector"]),
                    *recalls,
                    _figure(own["mean_f3"]),
                    _figure(auc and auc[0]),
                    *rest,
                ]
            )
        title = "{model}, {policy} policy, {simulator} simulator".format(**group)
        tables.append(Table(f"{title}: {group['detectors'][0]['failures']} failures", headings, rows))
    yield {"title": "Failure prediction", "tables": tables, "notes": [PREDICTION if tables else NO_PREDICTION]}


def _any_trouble(findings: Findings) -> bool:
    scenarios = (cell.cell.scenario for cell in findings.cells if not cell.cell.monitor)
    return any(own and (own.impairment or own.family) for own in scenarios)


def _distances(findings: Findings) -> Iterator[dict[str, Any]]:
    for place in findings.counting:
        for level, metres in first_distances(findings.surveys[place].events).items():
            yield {"cell": place, "level": level.label, "metres": numbers(metres[:MOST_DOTS], 1)}


def _theories(findings: Findings) -> Iterator[dict[str, Any]]:
    analyses = [stored.analysis for stored in findings.theories.values()]
    for analysis in (own for place, own in enumerate(analyses) if own not in analyses[:place]):
        rows = [
            [
                f"{own.target} = {own.formula}",
                *(_figure(value, "{:.1%}") for value in (own.fidelity, own.balanced_accuracy, own.baseline)),
                "" if own.enough else "The concepts are not enough",
            ]
            for own in analysis.theories
        ]
        title = f"From {analysis.frames:,} frames, measured on held-out {analysis.held_out_by}"
        theories = Table(title, ("Theory", "Fidelity", "Balanced accuracy", "Commoner answer", "Remark"), rows)
        seen = [
            [own.name, network_label(own.network), own.status, _figure(own.accuracy, "{:.0%}")]
            for own in analysis.concepts
        ]
        concepts = [Table("Concepts", ("Concept", "Network", "Status", "Balanced accuracy"), seen)] * bool(seen)
        yield {"title": "Concept theories", "tables": [theories, *concepts], "notes": analysis.notes}


def _decision_maps(findings: Findings) -> Iterator[dict[str, Any]]:
    for source, explained in findings.explained.items():
        for side, picture in decision_maps(one for found in explained.values() for one in found).items():
            yield {"title": f"{Path(source).name}: steering {side}", "values": numbers(picture)}
