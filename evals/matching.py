"""Whether an output agrees with a ground truth, and whether a value holds an expected one."""

import re
from collections.abc import Iterator
from decimal import Decimal

from ..core.case import ABSENT
from ..core.operation import Json
from ..rules.checks import required_terms
from ..rules.evaluation import output_context
from ..rules.model import CheckResult, Outcome
from ..rules.names import json_text, parse_json, unfenced
from ..rules.reading import caseless, plain

_DIGITS = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
# A hyphen after a letter or digit joins, as in A-4 or 3-5, and is no minus.
_NUMBER = re.compile(rf"(?:(?<![\w)])([-−]))?[$€£]?({_DIGITS}|(?<![\w.])\.[0-9]+)")


def holds(value: Json, expected: Json, *, exactly: bool = False) -> bool:
    """An object may have more keys than are expected, unless `exactly`."""
    if isinstance(expected, dict) and isinstance(value, dict):
        fits = value.keys() == expected.keys() if exactly else value.keys() >= expected.keys()
        return fits and all(holds(value[k], it, exactly=exactly) for k, it in expected.items())
    if isinstance(expected, list) and isinstance(value, list):
        pairs = zip(value, expected, strict=False)
        return len(value) == len(expected) and all(holds(*it, exactly=exactly) for it in pairs)
    return bool(value == expected) and isinstance(value, bool) == isinstance(expected, bool)


def agrees(output: Json, truth: Json, *, exactly: bool) -> bool:
    parsed = parse_json(unfenced(output)) if isinstance(output, str) else output
    if isinstance(truth, str) and isinstance(written := parse_json(truth), dict | list):
        truth = written if isinstance(parsed, dict | list) else truth  # as a CSV cell holds it
    if isinstance(truth, dict) or (isinstance(truth, list) and isinstance(parsed, list)):
        return parsed is not ABSENT and holds(parsed, truth, exactly=exactly)
    if isinstance(truth, list):
        return not exactly and all(agrees(output, it, exactly=False) for it in truth)
    wanted = truth if isinstance(truth, str) else json_text(truth)
    # An object's values are its answer, and its keys are not.
    said = output if isinstance(output, str) else "\n\n".join(_values(output))
    # One letter, as in a multiple choice, is found in almost any sentence.
    if exactly or re.fullmatch("[A-Za-z]", wanted.strip()):
        return _evened(said) == _evened(wanted)
    if not set(_numbers(wanted)) <= set(_numbers(said)):
        return False  # 12 is not in 12.50 or -12
    return bool(_NUMBER.fullmatch(_bare(wanted))) or _contains(said, wanted)


def _values(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    else:
        yield value if isinstance(value, str) else json_text(value)


def _numbers(text: str) -> Iterator[Decimal]:
    for minus, digits in _NUMBER.findall(plain(text)):
        yield Decimal(("-" if minus else "") + digits.replace(",", ""))


def _bare(text: str) -> str:
    return " ".join(plain(text).split()).removesuffix(".")


def _evened(text: str) -> str | Decimal:
    bare = _bare(text)
    return next(_numbers(bare)) if _NUMBER.fullmatch(bare) else caseless(bare)


def _contains(said: str, wanted: str) -> bool:
    if not _bare(wanted):
        return wanted.strip() in said
    check = required_terms("", [_bare(wanted)]).check
    result = check(said, output_context(said, None, None, None, None))
    return isinstance(result, CheckResult) and result.outcome is Outcome.PASSED
