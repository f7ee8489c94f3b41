"""Where to look next for the furthest safe value among some, which are in order from the easiest.

Each value has its own test, which holds whenever it is stopped and takes its share of the risk. So no choice made here
can make a verdict wrong: it only decides how many episodes that takes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..safety.claims import Goal, Verdict

SCOUTS = 16  # episodes that a value gets at first
GROWTH = 0.25  # and then, as a share of those that it has had
HOPEFUL = 0.8  # the quantile of a value's safety at which it is judged worth more episodes
SAVING = 5  # times its episodes, at least, that a Chernoff sweep of all the values takes
TRIES = 2.5  # values near the limit, among which those episodes are shared


@dataclass(frozen=True)
class Ladder:
    goal: Goal  # of each value
    outcomes: Sequence[Sequence[str]]  # of each value's episodes so far

    @property
    def allowed(self) -> int:
        return len(self.outcomes) * self.goal.rule.count // SAVING

    @property
    def _most(self) -> int:
        """For one value."""
        return min(int(self.allowed / TRIES), self.goal.rule.most)

    @property
    def can_show_safety(self) -> bool:
        return self.goal.verdict(self.goal.claims[0], (self._most, self._most), self._most) == "safe"

    def verdict(self, rung: int) -> Verdict:
        [claim] = self.goal.claims
        outcomes = self.outcomes[rung]
        return self.goal.verdict(claim, claim.counts(Counter(outcomes)), len(outcomes))

    @property
    def limit(self) -> int | None:
        """The furthest value that was shown safe, short of any that was shown not to be."""
        verdicts = list(map(self.verdict, range(len(self.outcomes))))
        end = verdicts.index("not safe") if "not safe" in verdicts else None
        return max((rung for rung, own in enumerate(verdicts[:end]) if own == "safe"), default=None)

    @property
    def contradiction(self) -> tuple[int, int] | None:
        """A value that was shown not to be safe, and a further one that was shown to be."""
        verdicts = list(map(self.verdict, range(len(self.outcomes))))
        if "not safe" not in verdicts:
            return None
        easier = verdicts.index("not safe")
        return next(((easier, rung) for rung in range(easier, len(verdicts)) if verdicts[rung] == "safe"), None)

    def next(self) -> dict[int, int]:
        """The counts to which some values are to be driven now. Nothing, once the search is over."""
        left = self.allowed - sum(map(len, self.outcomes))
        wanted = {}
        for rung, count in self._wanted().items():
            if more := min(count - len(self.outcomes[rung]), left):
                wanted[rung] = len(self.outcomes[rung]) + more
                left -= more
        return wanted

    def _wanted(self) -> dict[int, int]:
        rungs = range(len(self.outcomes))
        limit = -1 if self.limit is None else self.limit
        end = next((rung for rung in rungs[limit + 1 :] if self._is_given_up(rung)), len(rungs))
        furthest = max((rung for rung in rungs[limit + 1 : end] if self.outcomes[rung]), default=limit)
        if furthest + 1 < end:
            return {(furthest + 1 + end) // 2: SCOUTS}
        if furthest > limit:
            return {furthest: self._further(furthest)}
        # Safety is taken to fall from each value to the next. Those not yet tried could show that it does not.
        untried = {rung: SCOUTS for rung in (*rungs[: max(limit, 0)], rungs[-1]) if not self.outcomes[rung]}
        suspects = (rung for rung in rungs[: max(limit, 0)] if self._looks_unsafe(rung))
        hopes = (rung for rung in rungs[end + 1 :] if self.outcomes[rung] and self._may_contradict(rung, end))
        return untried or next(({rung: self._further(rung)} for rung in (*suspects, *hopes)), {})

    def _further(self, rung: int) -> int:
        count = len(self.outcomes[rung])
        soonest = self.goal.at_least(Counter(self.outcomes[rung]))
        at_best = self.goal.deciding(self.goal.claims[0], Counter(self.outcomes[rung]), 1)
        return max(soonest, min(count + max(SCOUTS, int(GROWTH * count)), at_best))

    def _share(self, rung: int) -> tuple[int, int]:
        return self.goal.claims[0].counts(Counter(self.outcomes[rung]))[0], len(self.outcomes[rung])

    def _is_given_up(self, rung: int) -> bool:
        """Whether it is not safe, or will hardly be shown to be in its share of the episodes."""
        from scipy.special import betaincinv

        safe, count = self._share(rung)
        if not count or self.verdict(rung) != "undecided":
            return self.verdict(rung) == "not safe"
        hoped = float(betaincinv(safe + 0.5, count - safe + 0.5, HOPEFUL))
        most = self._most
        reached = safe + round(hoped * max(most - count, 0))
        return count >= most or self.goal.verdict(self.goal.claims[0], (reached, reached), most) != "safe"

    def _looks_unsafe(self, rung: int) -> bool:
        safe, count = self._share(rung)
        is_poor = count - safe > 1 and safe < self.goal.claims[0].floor * count
        return is_poor and self.verdict(rung) == "undecided" and count < self._most / 2

    def _may_contradict(self, rung: int, easier: int) -> bool:
        safe, count = self._share(rung)
        return self.verdict(easier) == "not safe" and safe == count and self.verdict(rung) == "undecided"
