"""What to do about a finding, from its kind, its cause and the server's own words. No LLM."""

import re
from dataclasses import dataclass

from ...core.case import ABSENT, Tier, spot_name
from ...core.operation import Json
from .collector import Candidate
from .culprit import ORDINARY
from .kinds import FindingKind

# The names that common runtimes and databases give a fault, when the response shows them.
_BY_RESPONSE = {
    r"unique constraint|duplicate (key|entry)|E11000|UniqueViolation": "A unique constraint was "
    "broken. Catch the database's error and answer 409.",
    r"foreign key": "The request names a row that does not exist, or removes one that is in use. "
    "Check first, and answer 404, 409 or 422.",
    r"not.null constraint|cannot be null": "A null reached a NOT NULL column. Refuse it with 422, "
    "or give the column a default.",
    r"database is locked|deadlock|QueuePool|too many (connections|clients)": "The database ran out "
    "of connections or locks. Shorten the transaction, retry it, or enlarge the pool.",
    r"SQL syntax|syntax error at or near|unrecognized token|unterminated quoted": "Input reached "
    "the SQL text, which allows injection. Pass it as a bound parameter.",
    r"division by zero|ZeroDivision|divide by zero|/ by zero": "A divisor can be zero. Refuse it "
    "with 422, or handle the empty case.",
    r"IndexError|IndexOutOf|index out of (range|bounds)": "The code reads past the end of a list "
    "or string. Handle the empty or short value, or set minItems or minLength.",
    r"overflow|out of range|too large to convert": "A number does not fit its type. Give it a "
    "minimum and a maximum, and answer 422 outside them.",
    r"surrogate|Unicode(En|De)code|invalid byte sequence|\bNUL\b": "The text cannot be encoded or "
    "stored. Refuse NUL and lone surrogates with 422.",
    r"NoneType|NullPointer|NullReference|nil pointer|of (undefined|null)|KeyError": "The code uses "
    "a value that is absent or null. Check for it, and answer 404 or 422.",
    r"RecursionError|StackOverflow|call stack size": "Nesting is not limited. Refuse deep input "
    "before processing it.",
}

# For a crash that no field's value brings about.
_BY_TRIGGER = {
    "concurrent": "It takes overlapping requests. Look for shared state without a lock, and for a "
    "pool that runs dry; answer 503 or 429 when overloaded.",
    "flaky": "The input alone is not the cause. Read the server's log at the time of the run, and "
    "look for state that earlier requests left, or a dependency that failed.",
    "stored": "That write stored a value that this operation cannot read back. Refuse the value "
    "when it is written, and repair the rows that already hold it.",
    "anonymous": "The credential check itself crashes. Answer 401 for a credential that is absent "
    "or cannot be parsed.",
    "always": "No request to this operation worked, so look for a fault in the handler itself or "
    "in what it needs: a migration, a setting, another service.",
    "any": "The same request works at other times. Look for a duplicate that should get 409, and "
    "for state that earlier requests left.",
    "damaged": "The parser raises. Catch that before the handler runs, and answer 400, or 415 for "
    "a wrong media type.",
}
_UNSTORABLE = "{name} holds a NUL or a lone surrogate, which many databases and encoders refuse."
# By the class of the culprit's value: what to look for, and the schema's remedy.
_BY_CLASS = {
    "absent": (
        "Check that the resource in {name} exists before using it, and answer 404, or 422 for a "
        "reference in the body.",
        "",
    ),
    "missing": ("The code needs {name}. Give it a default.", "make it required"),
    "null": ("Handle null in {name}.", "disallow null"),
    "empty": (
        "The code assumes that {name} has content. Handle the empty value.",
        "set minLength or minItems",
    ),
    "long": ("{name} is probably longer than its column or buffer.", "set maxLength or maxItems"),
    "huge": (
        "{name}, or a value computed from it, probably overflows its type or column. Check the "
        "range before the arithmetic, or use a wider type.",
        "set a minimum and a maximum",
    ),
    "low": (
        "The code assumes that {name} is above zero: look for a division, an index or an offset.",
        "set a minimum",
    ),
    "nul": (_UNSTORABLE, "set a pattern"),
    "surrogate": (_UNSTORABLE, "set a pattern"),
    "characters": (
        "{name} holds control or non-ASCII characters. Use UTF-8 throughout (utf8mb4 in MySQL), "
        "and escape the value wherever it goes into a header, a path or a query.",
        "set a pattern",
    ),
    "punctuation": (
        "{name} holds punctuation that means something in SQL, patterns or templates. Pass it as "
        "a bound parameter, or escape it.",
        "",
    ),
    "given": ("The code that handles {name} crashes. Find the trace in the server's log.", ""),
}
_SEARCHED = 1000  # characters of an answer
_OTHER = ("Find where the handler parses or looks up {name}, and handle this value.", "narrow it")
_PUNCTUATION = re.compile(r"""['"%;\\<{]""")


@dataclass(frozen=True)
class Blame:
    """What brings a crash about."""

    kind: str = ""  # a trigger, or the class of the culprit's value
    name: str = ""  # of the culprit field
    value: Json = ABSENT  # ABSENT for an ID or a unique value
    invalid: bool = False  # the schema forbids the request
    said: str = ""  # the server's answer


def blame_of(candidate: Candidate, *, works: bool) -> Blame:
    """`works` says that some request to its endpoint has succeeded."""
    draft, said = candidate.attempt.draft, candidate.attempt.exchange.text
    if candidate.anonymous:
        return Blame("anonymous", said=said)
    if candidate.trigger == "any" and not works:
        return Blame("always", said=said)
    if candidate.trigger != "input":
        return Blame(candidate.trigger, said=said)
    culprit = candidate.culprits[0]
    is_stand_in = culprit.spot in draft.refs or culprit.spot in draft.uniques
    return Blame(
        "damaged" if culprit.kind == "media type" else culprit.kind,
        spot_name(culprit.spot),
        ABSENT if is_stand_in else draft.inputs.get(culprit.spot),
        draft.case.tier is Tier.MALFORMED,
        said,
    )


def advise(kind: FindingKind, blame: Blame) -> str:
    """The most specific fix that the evidence supports."""
    if kind.name != "server_error":
        return kind.fix
    for pattern, fix in _BY_RESPONSE.items():
        if re.search(pattern, blame.said[:_SEARCHED], re.IGNORECASE):
            return fix
    if blame.kind in _BY_TRIGGER or not blame.name:
        return _BY_TRIGGER.get(blame.kind, kind.fix)
    if blame.invalid and blame.kind != "absent":
        return (
            f"The schema forbids this request, and the server does not check. Validate "
            f"{blame.name} before using it, and answer 400 or 422."
        )
    value_class = blame.kind
    has_punctuation = isinstance(blame.value, str) and _PUNCTUATION.search(blame.value)
    if value_class == ORDINARY and blame.value is ABSENT:
        value_class = "given"
    elif value_class == ORDINARY and has_punctuation:
        value_class = "punctuation"
    fix, limit = _BY_CLASS.get(value_class, _OTHER)
    remedy = f" The schema allows this: to refuse it, {limit} and answer 422." if limit else ""
    return fix.format(name=blame.name) + remedy
