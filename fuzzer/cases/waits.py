"""Values that ask a server to wait for hours. Each would hold one of its workers for good."""

import re
from decimal import Decimal

from ...core.case import Spot
from ...core.operation import Json
from ...core.template import as_text
from ..values.meanings import number_meaning, snake
from .layout import name_at

_LONGEST_SECONDS = 2
_TOO_LARGE_TO_WAIT = 2**63


def would_stall(spot: Spot, value: Json) -> bool:
    name = name_at(spot)
    # In a body, a duration or a timeout is something to store. In a URL, it is for this request.
    in_url = spot[0] != "body" and re.search(r"(^|_)(duration|timeout)(_|$)", snake(name))
    if not in_url and number_meaning(name) != "delay":
        return False
    if isinstance(value, list):
        return any(would_stall(spot, item) for item in value)
    try:
        return _LONGEST_SECONDS < Decimal(as_text(value)) < _TOO_LARGE_TO_WAIT
    except (ArithmeticError, ValueError, TypeError):
        return False
