"""Knowing frames again, whatever file they come from: those given twice, and those that a model was trained on."""

from collections.abc import Sequence
from hashlib import blake2b
from math import ceil

from ...camera import DEFAULT_CAMERA, Pixels
from ...controllers.card import Card

DIGITS = 12  # of a digest
REPEATED = 5  # different frames seen before, that make a clip a copy; a stuck camera repeats only one or two
REMEMBERED = 2048  # the most digests that one training adds to a card
LEAST_SPACING = 10  # frames between two of those


def digest(image: Pixels) -> str:
    return blake2b(DEFAULT_CAMERA.resample(image).tobytes(), digest_size=DIGITS // 2).hexdigest()


class Seen:
    """The frames met so far."""

    def __init__(self) -> None:
        self._digests: set[str] = set()

    def is_copy(self, digests: Sequence[str]) -> bool:
        """Whether these frames repeat earlier ones. Either way they now count as met."""
        again = self._digests.intersection(digests)
        self._digests.update(digests)
        return bool(again) and len(again) >= min(REPEATED, len(digests))


def fitted_frames(card: Card) -> frozenset[str]:
    """Digests of an even sample of the frames that a model was fitted on."""
    text = str(card.validation.get("fitted", ""))
    return frozenset(text[first : first + DIGITS] for first in range(0, len(text), DIGITS))


def remembered(digests: Sequence[str], earlier: frozenset[str]) -> str:
    """The card's `validation["fitted"]`, after a training on these frames."""
    spacing = max(ceil(len(digests) / REMEMBERED), LEAST_SPACING)
    return "".join(sorted(earlier.union(digests[::spacing])))
