"""An analysis in words."""

from textwrap import fill

from .results import Analysis, Theory, TheoryClause, network_label

WIDTH = 118
HEADINGS = {
    "read": "sees (balanced accuracy)",
    "roughly read": "roughly sees, which will do for a warning (balanced accuracy)",
    "not seen": "does not see (balanced accuracy)",
    "too rare": "was not tested on (hardly ever varies, or unlabelled)",
}
NO_BREAK = "\0"  # a space at which no line ends


def describe(analysis: Analysis) -> str:
    origin = f" ({', '.join(analysis.simulators)})" if analysis.simulators else ""
    size = f"{analysis.frames:,} {'frames' if analysis.model else 'rows'}{origin}"
    parts = [f"{size}. Every figure is measured on held-out {analysis.held_out_by}.", *map(_theory, analysis.theories)]
    for network in dict.fromkeys(concept.network for concept in analysis.concepts):
        lines = []
        for status, heading in HEADINGS.items():
            concepts = [one for one in analysis.concepts if (one.network, one.status) == (network, status)]
            names = [one.name + ("" if one.accuracy is None else f"{NO_BREAK}{one.accuracy:.1%}") for one in concepts]
            if names:
                lines.append(_wrapped(f"{network_label(network)} {heading}: {', '.join(names)}").replace(NO_BREAK, " "))
        parts.append("\n".join(lines))
    return "\n\n".join(filter(None, [*parts, "\n".join(map(_wrapped, analysis.notes))]))


def _theory(theory: Theory) -> str:
    labelled = "" if theory.label_fidelity is None else f", {theory.label_fidelity:.1%} on true labels"
    balanced = "" if theory.balanced_accuracy is None else f"; balanced accuracy {theory.balanced_accuracy:.1%}"
    lines = [
        _wrapped(f"{theory.target} = {theory.formula}"),
        f"  fidelity {theory.fidelity:.1%}{labelled}; always the commoner answer: {theory.baseline:.1%} "
        f"({theory.held_out:,} held out){balanced}",
    ]
    if not theory.enough:
        lines.append("  THESE CONCEPTS ARE NOT ENOUGH to describe this target. Add concepts, or more varied data.")
    return "\n".join([*lines, *(_rule(rule, theory) for rule in theory.rules)])


def _rule(rule: TheoryClause, theory: Theory) -> str:
    right = "" if rule.precision is None else f", right {rule.precision:.0%} of the time"
    often = "" if rule.frequency is None else f"; found in {rule.frequency:.0%} of {theory.frequency_over}"
    return f"  - {rule.text}: covers {rule.coverage:.0%}{right}{often}"


def _wrapped(text: str) -> str:
    return fill(text, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
