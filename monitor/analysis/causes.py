"""When the trouble that a scenario holds has begun. No monitor can foresee a failure before then."""

import numpy as np
from numpy.typing import NDArray

from ...scenarios.scenario import Family
from ..safety.evidence import Columns, Evidence

CAUSE_COLUMNS = ("severity", "along")
IN_SIGHT = 20.0  # metres to a bend or a marking
TROUBLE_FREE = ("harmless", "ordinary")  # groups


def family_of(cell: Evidence) -> Family | None:
    return cell.cell.scenario.family if cell.cell.scenario else None


def trouble(cell: Evidence, columns: Columns) -> NDArray[np.bool_] | None:
    """At each step, whether it has begun. None for a scenario that names none."""
    family = family_of(cell)
    if family and family.group in TROUBLE_FREE:
        return None
    if (cell.cell.scenario and cell.cell.scenario.impairment) or (columns["severity"] > 0).any():
        return columns["severity"] > 0
    if family is None:
        return None
    return columns["along"] >= (-np.inf if family.cause_at is None else family.cause_at - IN_SIGHT)
