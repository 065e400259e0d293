"""Whether an output agrees with a ground truth, and whether a value holds an expected one."""

import re
from decimal import Context, Decimal

from ..core.case import ABSENT
from ..core.operation import Json
from ..rules.checks import required_terms
from ..rules.evaluation import output_context
from ..rules.model import CheckResult, Outcome
from ..rules.names import json_text, parse_json, unfenced, values_text
from ..rules.reading import caseless, plain

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
# A hyphen after a letter or digit joins, as in A-4 or 3-5, and is no minus.
_FIGURE = re.compile(
    r"(?:(?<![\w)])([-−]))?([$€£¥₹]?)([0-9]+(?:[.,:/][0-9]+)*|(?<![\w.])\.[0-9]+)"
    rf"(?: ({'|'.join(_SCALES)})\b)?(?: ?([€£¥₹]))?"
)
# Any other figure, such as 3/4, 10:30, 12,50 or 02134, is compared as it is written.
_NUMBER = re.compile(r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*|0?)(?:\.[0-9]+)?")
_DIGITS = Context(prec=14)  # fewer than a float's, whose last are noise

Figure = tuple[Decimal | str, str]  # and its currency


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
    said = output if isinstance(output, str) else values_text(output)
    # One letter, as in a multiple choice, is found in almost any sentence.
    exactly = exactly or bool(re.fullmatch("[A-Za-z]", wanted.strip()))
    said, wanted, found = _bare(said), _bare(wanted), _figures(said)
    if not all(any(_same(it, other) for other in found) for it in _figures(wanted)):
        return False
    if _FIGURE.fullmatch(wanted):
        return not exactly or bool(_FIGURE.fullmatch(said))
    if exactly:
        return caseless(said).split() == caseless(wanted).split()
    return _contains(said, wanted)


def _figures(text: str) -> list[Figure]:
    figures: list[Figure] = []
    for minus, before, digits, scale, after in _FIGURE.findall(plain(text)):
        value: Decimal | str = digits
        if _NUMBER.fullmatch(digits):
            number = Decimal(("-" if minus else "") + digits.replace(",", ""))
            value = (_DIGITS.plus(number) if "." in digits else number) * _SCALES.get(scale, 1)
        figures.append((value, before or after))
    return figures


def _same(one: Figure, other: Figure) -> bool:
    return one[0] == other[0] and len({one[1], other[1]} - {""}) < 2


def _bare(text: str) -> str:
    """Without a last full stop, and with 10kg as 10 kg."""
    return re.sub(r"(?<=[0-9])(?=[A-Za-z])", " ", plain(text).strip().removesuffix("."))


def _contains(said: str, wanted: str) -> bool:
    if not wanted.strip():
        return False
    # Not as the end of non-positive or mary.jo@example.com, nor as the start of example.com.au.
    phrase = re.escape(wanted)
    said = re.sub(rf"(?<=\w[-.+])(?i:{phrase})|(?i:{phrase})(?=\.[a-z])", " ", said)
    result = required_terms("", [wanted]).check(said, output_context(said, None, None, None, None))
    return isinstance(result, CheckResult) and result.outcome is Outcome.PASSED
