"""Whether latency rose steadily through a phase, which is how a growing queue shows."""

from dataclasses import dataclass

_FEWEST_POINTS = 4
_STEADY = 0.7  # the share of the variance that a straight line must explain


@dataclass(slots=True)
class Trend:
    """The sums of a least-squares line through (time, latency), both in seconds."""

    points: int = 0
    x: float = 0.0
    y: float = 0.0
    xx: float = 0.0
    xy: float = 0.0
    yy: float = 0.0

    def add(self, x: float, y: float) -> None:
        self.merge(Trend(1, x, y, x * x, x * y, y * y))

    def merge(self, other: "Trend") -> None:
        self.points += other.points
        self.x += other.x
        self.y += other.y
        self.xx += other.xx
        self.xy += other.xy
        self.yy += other.yy

    @property
    def growth(self) -> float:
        """Seconds of latency gained in each second, or 0 unless the rise was steady."""
        xx = self.points * self.xx - self.x * self.x
        xy = self.points * self.xy - self.x * self.y
        yy = self.points * self.yy - self.y * self.y
        rose = self.points >= _FEWEST_POINTS and xx > 0 and xy > 0
        return xy / xx if rose and xy * xy >= _STEADY * xx * yy else 0.0
