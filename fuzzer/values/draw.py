"""Values drawn from Hypothesis strategies, the same for a seed in any process.

Hypothesis's own source of choices mixes in literals from whatever local modules are loaded, so
every choice comes from a seeded generator instead. Pools keep to readable values, and a sampler
ranges over all that its strategy allows.
"""

import contextlib
import math
import os
import string
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from random import Random
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import HypothesisException
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider
from hypothesis.internal.intervalsets import IntervalSet
from hypothesis.strategies import SearchStrategy

from ...core.case import ABSENT

T = TypeVar("T")

_BYTES_A_DRAW = 2048
_SETTINGS = settings(
    settings.get_profile("default"),
    phases=[Phase.generate],
    database=None,
    deadline=None,
    derandomize=False,
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
)
_random: ContextVar[Random] = ContextVar("random")
_READABLE = (string.ascii_lowercase + string.digits + string.ascii_uppercase, string.punctuation)


class _EvenChoices(PrimitiveProvider):
    def draw_boolean(self, p: float = 0.5) -> bool:
        return _random.get().random() < p

    def draw_integer(
        self, min_value: int | None = None, max_value: int | None = None, **_: Any
    ) -> int:
        low = min(0, max_value or 0) if min_value is None else min_value
        return _random.get().randint(low, low + 1000 if max_value is None else max_value)

    def draw_float(
        self, *, min_value: float = -math.inf, max_value: float = math.inf, **_: Any
    ) -> float:
        return min(max(_random.get().random(), min_value), max_value)

    def draw_string(self, intervals: IntervalSet, *, min_size: int = 0, **_: Any) -> str:
        for group in _READABLE:
            if allowed := [char for char in group if ord(char) in intervals]:
                return "".join(_random.get().choices(allowed, k=min_size))
        picks = (_random.get().randrange(len(intervals)) for _ in range(min_size))
        return "".join(chr(intervals[pick]) for pick in picks)

    def draw_bytes(self, min_size: int = 0, max_size: int = 0) -> bytes:
        return _random.get().randbytes(min_size)


AVAILABLE_PROVIDERS["rubric"] = _EvenChoices


class Pools:
    """Hypothesis is slow, so each distinct strategy is drawn from once and its values reused."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._pools: dict[Hashable, list[Any]] = {}

    def of(self, key: Hashable, build: Callable[[], SearchStrategy[T]], size: int = 8) -> list[T]:
        """Up to `size` distinct values, or none when the strategy cannot be satisfied."""
        if key not in self._pools:
            self._pools[key] = _draw(build, f"{self._seed} {key!a}", size)
        return self._pools[key]


def _draw(build: Callable[[], SearchStrategy[T]], label: str, size: int) -> list[T]:
    drawn: list[T] = []

    def keep(value: T) -> None:
        if value not in drawn:
            drawn.append(value)

    options = settings(_SETTINGS, backend="rubric", max_examples=size)
    _random.set(Random(label))
    with _quietly():
        seed(0)(options(given(build())(keep)))()
    # The first value is the simplest one whatever the seed, so it goes last.
    return drawn[1:] + drawn[:1]


def sampler(strategy: SearchStrategy[T] | None) -> Callable[[Random], Any]:
    """A function that draws one value, or ABSENT if the strategy gives none this time."""
    if strategy is None:
        return lambda _: ABSENT
    drawn: list[T] = []
    test: Any = _SETTINGS(given(strategy)(lambda value: drawn.append(value)))

    def sample(rng: Random) -> Any:
        with _quietly():
            test.hypothesis.fuzz_one_input(rng.randbytes(_BYTES_A_DRAW))
        return drawn.pop() if drawn else ABSENT

    return sample


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """No error, no warning and no file: Hypothesis does without a folder that it cannot create."""
    home = storage_directory(intent_to_write=False).home_directory
    set_hypothesis_home_dir(os.path.join(os.devnull, "none"))
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(HypothesisException):
            yield
    finally:
        set_hypothesis_home_dir(home)
