"""Whether something passes less often than it did, beyond what chance explains."""

from dataclasses import dataclass
from math import comb
from statistics import fmean


@dataclass(frozen=True)
class Rates:
    before: list[bool]  # whether each trial passed
    after: list[bool]

    @property
    def fall(self) -> float:
        return fmean(self.before) - fmean(self.after) if self.before and self.after else 0.0

    @property
    def varies(self) -> bool:
        """Its trials disagree within one of the runs."""
        mixed = any(len(set(trials)) > 1 for trials in (self.before, self.after))
        return mixed and bool(self.before and self.after)

    @property
    def variance(self) -> float:
        """Of `fall`, if nothing has changed."""
        share = fmean(self.before + self.after)
        return share * (1 - share) * (1 / len(self.before) + 1 / len(self.after))

    def has_fallen(self, level: float) -> bool:
        """From always to never counts, however few the trials. Otherwise, Fisher's exact test."""
        if self.fall <= 0 or not self.varies:
            return self.fall > 0
        passed, first, second = sum(self.before + self.after), len(self.before), len(self.after)
        ways = sum(comb(first, passed - n) * comb(second, n) for n in range(sum(self.after) + 1))
        return ways / comb(first + second, passed) <= level
