"""Minimum hitting sets over a family that grows while it is searched.

An outside solver starts again after every counterexample and needs whole-number costs. This search carries on where it
was. Sets are the bits of an integer, and the lowest bit is tried first.
"""

import math
from collections.abc import Iterator, Sequence

NODE_WORK = 20  # a node of the search costs as much as looking at so many sets
WORK_BETWEEN_PAUSES = 20_000


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


class HittingSets:
    def __init__(self, costs: Sequence[float]) -> None:
        self.costs = list(costs)
        self.family: list[int] = []
        self.budget = 0.0
        """May be lowered during a search."""
        self.beyond = math.inf
        """After a search: the least that a hitting set can cost, if it holds none of the sets that were yielded."""
        self.work = 0
        self._by_cost: dict[float, int] = {}
        for element in sorted(range(len(costs)), key=self.costs.__getitem__):
            self._by_cost[costs[element]] = self._by_cost.get(costs[element], 0) | 1 << element

    def cost(self, bits: int) -> float:
        return math.fsum(self.costs[element] for element in members(bits))

    def search(self, budget: float) -> Iterator[int | None]:
        """Yield every minimal hitting set within the budget, and None now and then so that the caller can pause.

        A caller who rejects a set appends to `family` a set that it misses, and the search goes on from there.
        """
        self.budget = budget
        self.beyond = math.inf
        everything = (1 << len(self.costs)) - 1
        # Chosen elements, their cost, those still available, the sets not hit, how much of `family` that list has seen.
        stack: list[tuple[int, float, int, list[int], int]] = [(0, 0.0, everything, [], 0)]
        pause = self.work
        while stack:
            chosen, spent, available, missed, seen = stack.pop()
            missed = [bits & available for bits in missed + self.family[seen:] if not bits & chosen]
            seen = len(self.family)
            self.work += len(missed) + NODE_WORK
            if self.work > pause:
                pause = self.work + WORK_BETWEEN_PAUSES
                yield None
            missed.sort(key=int.bit_count)
            if missed and not missed[0]:  # a set that nothing available can hit
                continue
            least = spent + self._packing(missed, self.budget - spent)
            if least > self.budget:
                self.beyond = min(self.beyond, least)
            elif not missed:
                yield chosen
                if len(self.family) > seen:
                    stack.append((chosen, spent, available, [], seen))
            else:
                if missed[0].bit_count() == 1:  # every set of one element forces it
                    taken = sum({bits for bits in missed if bits.bit_count() == 1})
                else:  # branch on an element of the smallest set
                    taken = missed[0] & -missed[0]
                    stack.append((chosen, spent, available ^ taken, missed, seen))
                stack.append((chosen | taken, spent + self.cost(taken), available ^ taken, missed, seen))

    def _packing(self, missed: list[int], room: float) -> float:
        """Sets that share no element need one each."""
        used = 0
        total = 0.0
        for bits in missed:
            if not bits & used:
                used |= bits
                total += next(cost for cost, elements in self._by_cost.items() if elements & bits)
                if total > room:
                    break
        return total
