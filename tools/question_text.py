"""Boundaries, searches and comparisons in words, for the terminal and the report."""

from collections.abc import Iterator, Sequence
from math import ceil, floor
from operator import eq

from .safety_text import LABELS, Row, aligned, figures, label, names, printable

SHOWN_EPISODES = 8  # of those that differ


def limit_names(boundary: Row) -> list[str]:
    """What tells each of its limits from the others."""
    return names([boundary["cells"][own["cells"][0]] for own in boundary["limits"]], (LABELS[1], *LABELS[5:8]), ())


def limit_sentences(boundary: Row) -> Iterator[str]:
    key = boundary["key"]
    cells = boundary["cells"]
    for setting, own in zip(limit_names(boundary), boundary["limits"], strict=True):
        shown = f"Safety is at least {boundary['delta']:g} up to {key} {own['limit']}"
        if own["limit"] is None:
            shown = f"No {key} was shown to have a safety of at least {boundary['delta']:g}"
        beyond = "" if own["unsafe_at"] is None else f" At {own['unsafe_at']} it is below that."
        yield f"{setting}{': ' * bool(setting)}{shown}, with {100 * boundary['confidence']:g}% confidence.{beyond}"
        at_limit = [cells[place] for place in own["cells"] if cells[place]["parameters"][key] == own["limit"]]
        if at_limit and not at_limit[0]["completed"]:
            yield f"At {key} {own['limit']} the car never arrived: it is safe there by stopping."
        if own["safe_again_at"] is not None:
            yield (
                f"The episodes contradict the assumption that safety only falls along the range: it is higher again "
                f"at {own['safe_again_at']}. Swap the range's ends if that is its easy one, or else sweep it whole."
            )
    if boundary["monotone"] and boundary["limit"] is not None:
        yield "Before the limit, this assumes that safety only falls on the way. No episode says otherwise."


def boundary_text(boundary: Row) -> str:
    tried = [cell for cell in boundary["cells"] if cell["episodes"]]
    rows = [[name, *figures(cell)[:3], *figures(cell)[5:]] for name, cell in zip(names(tried), tried, strict=True)]
    table = aligned([["Cell", "Safe", "Estimate", "Interval", "Completed", "Stopped"], *rows]) if rows else []
    cost = f"{boundary['episodes']:,} episodes, where a Chernoff sweep takes {boundary['grid_episodes']:,}."
    return "\n".join([*table, *map(printable, limit_sentences(boundary)), cost])


def search_text(search: Row) -> str:
    if not search["failures"]:
        return f"No failure in {search['episodes']:,} episodes. That shows no probability of safety; a sweep does."
    lines = [
        f"{search['failed']:,} of {search['episodes']:,} episodes failed, the first of them number "
        f"{search['first_failure']}. They were sought out, so that is no rate. The mildest of each group:"
    ]
    for failure in search["failures"]:
        lines.append(f"  {failure['count']} {failure['description']}: {label('parameters', failure['parameters'])}")
        lines.append(f"    {failure['command']}")
    return "\n".join(map(printable, lines))


def signed(difference: float, bounds: Sequence[float]) -> str:
    """Rounded outwards."""
    return f"{difference:+.3f} ({floor(bounds[0] * 1000) / 1000:+.3f} to {ceil(bounds[1] * 1000) / 1000:+.3f})"


def sides(rows: Sequence[Row]) -> list[tuple[str, str]]:
    """The names of each one's two controllers, by what tells any of them apart."""
    controllers = [row[side] for row in rows for side in ("first", "second")]
    found = names(controllers, LABELS[5:], ())
    if any(map(eq, found[::2], found[1::2])):
        found = [", ".join(filter(None, (name, own["source"]))) for name, own in zip(found, controllers, strict=True)]
    return list(zip(found[::2], found[1::2], strict=True))


def finding(row: Row) -> str:
    def word(bounds: Sequence[float], more: str, less: str) -> str:
        return more if bounds[0] > 0 else less if bounds[1] < 0 else ""

    words = (
        word(row["interval"], "safer", "less safe"),
        word(row["completion_interval"], "arrives more", "arrives less"),
    )
    return ", ".join(filter(None, words)) or "no difference shown"


def comparison_text(compared: Row) -> str:
    groups: dict[tuple[str, ...], list[Row]] = {}
    every = [*compared["pairs"], *compared["overall"]]
    for row, controllers in zip(every, sides(every), strict=True):
        groups.setdefault(controllers, []).append(row)
    parts = []
    for (first, second), rows in groups.items():
        pairs = [row for row in rows if "conditions" in row]
        called = [*names([row["conditions"] for row in pairs], LABELS[:5]), f"Mean of {len(pairs)}"]
        table = [["Cell", "Episodes", "Safety", "Completion", "Finding"]]
        for name, row in zip(called, rows, strict=False):
            completion = signed(row["completion_difference"], row["completion_interval"])
            table.append(
                [name, str(row["episodes"]), signed(row["difference"], row["interval"]), completion, finding(row)]
            )
        lines = [printable(f"{second}, less {first}:"), *aligned(table)]
        lines += [
            printable(_differing(name, row["differing"]))
            for name, row in zip(called, pairs, strict=False)
            if row["differing"]
        ]
        parts.append("\n".join(lines))
    confidence = f"{100 * compared['pairs'][0]['confidence']:g}%"
    return "\n\n".join(parts) + f"\nEach interval holds by itself at {confidence} confidence."


def _differing(name: str, episodes: Sequence[Row]) -> str:
    shown = ["{}/{} {} to {}".format(*own["episodes"], *own["outcomes"]) for own in episodes[:SHOWN_EPISODES]]
    more = f"; and {len(episodes) - len(shown)} more" * (len(episodes) > len(shown))
    return f"{name}: {len(episodes)} episodes differ. {'; '.join(shown)}{more}."
