"""The thresholds that one endpoint must meet: its own from the settings, or else the suite's."""

from typing import NamedTuple

from ..core.options import EndpointOptions
from ..core.run import Thresholds
from .session import Session


class Limits(NamedTuple):
    p95_ms: float
    error_rate: float
    min_success: float

    def reported(self, min_reach: float | None = None) -> Thresholds:
        return Thresholds(
            p95_ms=self.p95_ms,
            error_rate_pct=_percent(self.error_rate),
            min_success_pct=_percent(self.min_success),
            min_reach_pct=None if min_reach is None else _percent(min_reach),
        )


def suite_limits(session: Session) -> Limits:
    options = session.options
    return Limits(options.p95_ms, options.error_rate, options.min_success)


def limits_of(session: Session, endpoint: str) -> Limits:
    own, suite = session.options.endpoints.get(endpoint, EndpointOptions()), suite_limits(session)
    return Limits(
        suite.p95_ms if own.p95_ms is None else own.p95_ms,
        suite.error_rate if own.error_rate is None else own.error_rate,
        suite.min_success if own.min_success is None else own.min_success,
    )


def _percent(share: float) -> float:
    return round(share * 100, 8)
