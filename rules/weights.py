"""One score from weighted results, for rules and graders alike."""

import math
from collections.abc import Iterable


def weigh(marks: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """The score, from 0 to 1, and the raw score, of (weight, how far it is met) pairs.

    A negative weight names an error. With only errors to avoid, the score starts at 1.
    """
    pairs = list(marks)
    raw = math.fsum(weight * met for weight, met in pairs)
    best = math.fsum(weight for weight, _ in pairs if weight > 0)
    worst = math.fsum(-weight for weight, _ in pairs if weight < 0)
    score = raw / best if best else 1 + raw / worst if worst else 1.0
    # Rounded, so that weights of 0.1 and 0.7 do reach a threshold of 0.8.
    return round(min(1.0, max(0.0, score)), 12), raw
