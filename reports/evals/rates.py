"""Whether something passes less often than it did, beyond what chance explains."""

from dataclasses import dataclass
from statistics import fmean

from ..compare.working import chance_of_rise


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
        before, after = self.before, self.after
        chance = chance_of_rise(before.count(False), len(before), after.count(False), len(after))
        return round(chance, 9) <= level  # few trials can give exactly one in twenty
