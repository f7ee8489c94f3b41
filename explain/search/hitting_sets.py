"""Minimum hitting sets over a family that grows while it is searched.

An outside solver starts again after every counterexample and needs whole-number costs. This search carries on where it
was. Inside, a set is a row of 64-bit words, and its lowest bit is tried first.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...compiling import compiler
from ..networks.network import Doubles, Indices, Mask

Words = NDArray[np.int64]

NODE_WORK = 20  # a node of the search costs as much as looking at so many sets
WORK_BETWEEN_PAUSES = 200_000
FOUND, PAUSED, CRAMPED, ENDED = range(4)  # why the compiled search returned
CHOSEN, AVAILABLE = range(2)  # a node's two sets of elements

compiled = compiler(error_model="numpy", no_cfunc_wrapper=True)


class HittingSets:
    """Sets are masks over all that have `costs`. Only the `elements` may be chosen, and are tried in their order."""

    def __init__(self, costs: Doubles, elements: Sequence[int]) -> None:
        self.budget = 0.0
        """May be lowered during a search."""
        self.beyond = math.inf
        """After a search: the least that a hitting set can cost, if it holds none of the sets that were yielded."""
        self.work = 0
        self._features = len(costs)
        self._elements = np.array(elements, np.int64)
        self._costs = costs[self._elements]
        self._family = np.zeros((64, len(elements) // 64 + 1), np.int64)
        self._count = 0

    def add(self, members: Mask) -> None:
        if self._count == len(self._family):
            self._family = np.concatenate([self._family, np.zeros_like(self._family)])
        _pack(members, self._elements, self._family[self._count])
        self._count += 1

    def all_hit_by(self, chosen: Mask) -> bool:
        return bool((self._family[: self._count] & self._packed(chosen)).any(1).all())

    def search(self, budget: float) -> Iterator[Mask | None]:
        """Yield every minimal hitting set within the budget, and None now and then so that the caller can pause.

        A caller who rejects a set adds a set that it misses, and the search goes on from there.
        """
        self.budget = budget
        self.beyond = math.inf
        most = len(self._elements) + 2
        nodes = np.zeros((most, 2, self._family.shape[1]), np.int64)
        nodes[0, AVAILABLE] = self._packed(np.ones(self._features, bool))
        stack = nodes, np.zeros(most), np.zeros((most, 4), np.int64)
        lists = np.empty(1024, np.int64)
        depth = 1
        while depth:
            count = self._count
            family = self._family[:count]
            why, depth, beyond, work = _search(family, self._costs, float(self.budget), *stack, depth, lists)
            self.beyond = min(self.beyond, beyond)
            self.work += work
            if why == CRAMPED:
                lists = np.concatenate([lists, lists])
            elif why == PAUSED:
                yield None
            elif why == FOUND:
                yield _unpacked(nodes[depth, CHOSEN], self._elements, np.zeros(self._features, bool))
                depth += self._count > count  # its node is still there, to go on from

    def _packed(self, members: Mask) -> Words:
        words = np.zeros(self._family.shape[1], np.int64)
        _pack(members, self._elements, words)
        return words


@compiled
def _pack(members: Mask, elements: Indices, words: Words) -> None:
    for bit in range(len(elements)):
        words[bit >> 6] |= np.int64(members[elements[bit]]) << (bit & 63)


@compiled
def _unpacked(words: Words, elements: Indices, members: Mask) -> Mask:
    for bit in range(len(elements)):
        members[elements[bit]] = words[bit >> 6] >> (bit & 63) & 1
    return members


@compiled
def _bit_count(word: int) -> int:
    """The compiler makes one instruction of this."""
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count


@compiled
def _search(
    family: Words,
    costs: Doubles,
    budget: float,
    nodes: Words,
    spent: Doubles,
    spans: Indices,
    depth: int,
    lists: Indices,
) -> tuple[int, int, float, int]:
    """Goes on from a stack of that `depth`. Gives why it stopped, the depth, a bound for `beyond`, and its work."""
    beyond = np.inf
    work = 0
    while depth:
        top = depth - 1
        # The sets that its parent missed lie from `first` to `last` in `lists`, and its own list goes at `own`.
        # The parent did not know the sets from `seen` on.
        first, last, own, seen = spans[top]
        listed = last - first + len(family) - seen
        if own + listed > len(lists):
            return CRAMPED, depth, beyond, work
        if work > WORK_BETWEEN_PAUSES:
            return PAUSED, depth, beyond, work
        depth = top
        work += listed + NODE_WORK
        chosen = nodes[top, CHOSEN]
        available = nodes[top, AVAILABLE]
        missed = _missed(family, chosen, available, lists[first:last], seen, lists[own:])
        least = spent[top] + _packing(family, missed, available, costs, budget - spent[top])
        if least > budget:
            beyond = min(beyond, least)
            continue
        end = own + len(missed)
        spans[top] = own, end, own, len(family)
        if not len(missed):
            return FOUND, depth, beyond, work
        depth += 1
        for number in missed:  # every set of one element forces it
            if _size(family[number], chosen):
                continue
            if _size(family[number], available) > 1:
                break
            spent[top] += _take(family[number], chosen, available, costs)
        if _size(family[missed[0]], chosen):
            continue
        # Branch on an element of the smallest set: first with it, and then without.
        for word in range(len(chosen)):
            nodes[depth, CHOSEN, word] = chosen[word]
        spent[depth] = spent[top] + _take(family[missed[0]], nodes[depth, CHOSEN], available, costs)
        for word in range(len(chosen)):
            nodes[depth, AVAILABLE, word] = available[word]
        spans[depth] = own, end, end, len(family)
        depth += 1
    return ENDED, 0, beyond, work


@compiled
def _size(members: Words, among: Words) -> int:
    size = 0
    for word in range(len(among)):
        size += _bit_count(members[word] & among[word])
    return size


@compiled
def _missed(family: Words, chosen: Words, available: Words, listed: Indices, seen: int, room: Indices) -> Indices:
    """The sets that `chosen` misses, those with the fewest `available` first. It may write over `listed`."""
    found = np.empty((len(listed) + len(family) - seen, 2), np.int64)
    starts = np.zeros(64 * len(chosen) + 1, np.int64)
    count = 0
    for place in range(len(found)):
        number = listed[place] if place < len(listed) else seen + place - len(listed)
        hit = size = 0
        for word in range(len(chosen)):
            hit |= family[number, word] & chosen[word]
            size += _bit_count(family[number, word] & available[word])
        if not hit:
            found[count] = number, size
            starts[size + 1] += 1
            count += 1
    for size in range(1, len(starts)):
        starts[size] += starts[size - 1]
    for place in range(count):
        room[starts[found[place, 1]]] = found[place, 0]
        starts[found[place, 1]] += 1
    return room[:count]


@compiled
def _packing(family: Words, missed: Indices, available: Words, costs: Doubles, room: float) -> float:
    """Sets that share no element need one each."""
    used = np.zeros(len(available), np.int64)
    total = 0.0
    for number in missed:
        shared = 0
        for word in range(len(used)):
            shared |= family[number, word] & used[word]
        if shared:
            continue
        cheapest = np.inf
        for word in range(len(used)):
            bits = family[number, word] & available[word]
            used[word] |= bits
            while bits:
                cheapest = min(cheapest, costs[64 * word + _bit_count(~bits & bits - 1)])
                bits &= bits - 1
        total += cheapest
        if total > room:
            break
    return total


@compiled
def _take(members: Words, chosen: Words, available: Words, costs: Doubles) -> float:
    """Choose the first of them that is available, if any is. Gives its cost."""
    for word in range(len(chosen)):
        bits = members[word] & available[word]
        if bits:
            chosen[word] |= bits & -bits
            available[word] ^= bits & -bits
            return costs[64 * word + _bit_count(~bits & bits - 1)]
    return 0.0
