"""The night in a few sentences, and what deserves attention first."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...monitor.analysis.events import Kind
from ...monitor.analysis.places import SEGMENT
from ...monitor.safety.logged import FAILED
from ...monitor.safety.verdicts import judge
from ...scenarios.runner import Outcome
from ..safety_text import interval
from .findings import Findings
from .log import cause_of

MOST = 8  # things that deserve attention


class Attention(NamedTuple):
    weight: float
    tone: str  # "bad" or "doubtful"
    cell: int
    text: str


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def never_arrived(findings: Findings, place: int) -> bool:
    row = findings.rows[place]
    return bool(row["safe"]) and row["completed"] == 0


def verdict(findings: Findings) -> tuple[str, list[str]]:
    """Its tone, "good", "doubtful" or "bad", and its sentences."""
    cells = [findings.cells[place] for place in findings.counting]
    if not cells:
        return "doubtful", [
            "Nothing here was driven at random by a controller alone, so there is no estimate of safety."
        ]
    episodes = sum(cell.size for cell in cells)
    failed = [cell.count(*FAILED) for cell in cells]
    of = f"{counted(episodes, 'episode')} in {counted(len(cells), 'cell')}"
    sentences = [f"{sum(failed):,} of {of} failed." if any(failed) else f"None of {of} failed."]
    lowest = findings.rows[findings.weakest[0]] if findings.weakest and findings.weakest[0] in findings.rows else None
    if lowest:
        where = f" in the weakest cell, {findings.names[findings.weakest[0]]}," if len(cells) > 1 else ""
        sentences.append(f"The probability of safety{where} is {interval(lowest['interval'])}.")
    doubts = []
    if stuck := sum(never_arrived(findings, place) for place in findings.counting):
        doubts.append(f"In {counted(stuck, 'cell')} the car never arrived: it is safe there only by not getting on.")
    if any(map(findings.is_unfinished, findings.counting)):
        doubts.append("The sweep is not finished. Its intervals hold all the same.")
    judged = judge(cells)
    if judged.claims:
        tally = Counter(own.verdict for own in judged.claims)
        outcome = f"{tally['safe']} hold, {tally['not safe']} do not, and {tally['undecided']} are undecided"
        tone = {"safe": "good", "not safe": "bad", "undecided": "doubtful"}[judged.verdict]
        return tone, [
            f"Verdict: {judged.verdict}. Of {counted(len(judged.claims), 'claim')}, {outcome}.",
            *sentences,
            *doubts,
        ]
    return "bad" if any(failed) else "doubtful" if doubts else "good", sentences + doubts


def attention(findings: Findings) -> list[Attention]:
    found = [
        own for place in findings.counting if len(findings.cells[place].steps) for own in _of_cell(findings, place)
    ]
    return sorted(found, key=lambda own: -own.weight)[:MOST]


def _of_cell(findings: Findings, place: int) -> Iterator[Attention]:
    cell = findings.cells[place]
    survey = findings.surveys[place]
    if failed := cell.count(*FAILED):
        ways = [(cell.count(Outcome.COLLISION), "collided"), (cell.count(Outcome.LEFT_SAFE_SET), "left the corridor")]
        text = " and ".join(f"{count:,} {way}" for count, way in ways if count) + f", of {cell.size:,}"
        if survey.segments:
            worst = max(survey.segments)
            text += f"; most at {worst.begins:g} to {worst.begins + SEGMENT:g} m"
        causes = Counter(cause_of(cell, event) for event in survey.events[survey.events["kind"] == Kind.FAILURE][:200])
        cause = causes.most_common(1)[0][0] if causes else ""
        yield Attention(2 + failed / cell.size, "bad", place, f"{text}{f', under {cause}' if cause else ''}.")
    stopped, late = cell.count(Outcome.STOPPED), cell.count(Outcome.TIMEOUT)
    if cell.knows_completion and stopped + late:
        ways = [(stopped, "stopped"), (late, "ran out of time")]
        text = " and ".join(f"{count:,} {way}" for count, way in ways if count) + f", of {cell.size:,}."
        lead = "The car never arrived: " if never_arrived(findings, place) else ""
        yield Attention((stopped + 2 * late) / cell.size, "doubtful", place, lead + text)
