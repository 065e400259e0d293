"""Ready-made rules for text and JSON. Each also takes `weight=`, `required=` and `when=`."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any, NoReturn, TypedDict, Unpack

import orjson

from .context import Context
from .evidence import LONGEST, show, show_match
from .model import CheckResult, Rule
from .reading import caseless, plain, readings, without_comments

__all__ = [
    "forbidden_terms",
    "json_schema",
    "pii_free",
    "regex",
    "regex_absent",
    "required_terms",
    "structural",
    "word_count",
]


class RuleOptions(TypedDict, total=False):
    weight: float
    required: bool
    when: Callable[[str, Context], bool] | None
    endpoint: str | None


def word_count(
    id: str, minimum: int | None = None, maximum: int | None = None, **options: Unpack[RuleOptions]
) -> Rule:
    """Words are what white space separates. Both bounds are inclusive."""
    if minimum is None and maximum is None:
        raise ValueError("word_count needs a minimum, a maximum or both")
    if minimum is not None and maximum is not None and minimum > maximum:
        raise ValueError("The minimum is above the maximum")

    def check(candidate: str, context: Context) -> CheckResult:
        words = len(candidate.split())
        seen = "1 word" if words == 1 else f"{words} words"
        if minimum is not None and words < minimum:
            return CheckResult.failed(seen, f"Write at least {minimum} words.")
        if maximum is not None and words > maximum:
            return CheckResult.failed(seen, f"Write at most {maximum} words.")
        return CheckResult.passed(seen)

    return Rule(id, "Word count", check, **options)


def required_terms(
    id: str, terms: Iterable[str], *, case_sensitive: bool = False, **options: Unpack[RuleOptions]
) -> Rule:
    """Each term must appear, as a whole word or phrase."""
    wanted = _Terms(terms, case_sensitive)

    def check(candidate: str, context: Context) -> CheckResult:
        # Nobody reads an HTML comment, so only a term that is one may be found there.
        found = wanted.found_in(without_comments(candidate))
        if "<!--" in candidate:
            found += [term for term in wanted.found_in(candidate) if "<!--" in term]
        missing = ", ".join(show(term) for term in wanted.patterns if term not in found)
        if missing:
            return CheckResult.failed(f"missing {missing}", f"Include {missing}.")
        return CheckResult.passed("every term appears")

    return Rule(id, "Required terms", check, **options)


def forbidden_terms(
    id: str, terms: Iterable[str], *, case_sensitive: bool = False, **options: Unpack[RuleOptions]
) -> Rule:
    """No term may appear, as a whole word or phrase."""
    barred = _Terms(terms, case_sensitive)

    def check(candidate: str, context: Context) -> CheckResult:
        found = ", ".join(map(show, barred.found_in(candidate)))
        if found:
            return CheckResult.failed(f"found {found}", f"Remove {found}.")
        return CheckResult.passed("no forbidden term appears")

    return Rule(id, "Forbidden terms", check, **options)


def pii_free(id: str = "pii_free", **options: Unpack[RuleOptions]) -> Rule:
    """No e-mail address, or phone, card, bank account or US social security number."""
    from .personal_data import find_personal_data

    def check(candidate: str, context: Context) -> CheckResult:
        found = ", ".join(find_personal_data(candidate))
        if found:
            return CheckResult.failed(f"found {found}", "Remove the personal data.")
        return CheckResult.passed("no personal data found")

    return Rule(id, "No personal data", check, **options)


def regex(id: str, pattern: str, **options: Unpack[RuleOptions]) -> Rule:
    """The pattern must match somewhere."""
    from .patterns import compile_pattern

    search = compile_pattern(pattern).search
    present = CheckResult.passed(f"{pattern} matches")
    absent = CheckResult.failed(f"nothing matches {pattern}")
    return Rule(id, id, lambda candidate, _: present if search(candidate) else absent, **options)


def regex_absent(id: str, pattern: str, **options: Unpack[RuleOptions]) -> Rule:
    """The pattern must match nowhere."""
    from .patterns import compile_pattern

    search = compile_pattern(pattern).search
    absent = CheckResult.passed(f"nothing matches {pattern}")

    def check(candidate: str, context: Context) -> CheckResult:
        match = search(candidate)
        if match is None:
            return absent
        return CheckResult.failed(f"found {show_match(candidate, *match.span())}")

    return Rule(id, id, check, **options)


def structural(id: str, expression: str, **options: Unpack[RuleOptions]) -> Rule:
    """A CEL expression that must be true."""
    from .conditions import Assertion

    return Rule(id, id, Assertion(expression), **options)


def json_schema(id: str, schema: Mapping[str, Any] | bool, **options: Unpack[RuleOptions]) -> Rule:
    """The whole candidate must be JSON that fits the schema, formats included."""
    import jsonschema_rs

    try:
        validator = jsonschema_rs.validator_for(
            schema if isinstance(schema, bool) else dict(schema),
            validate_formats=True,
            retriever=_refuse_retrieval,
            pattern_options=jsonschema_rs.RegexOptions(),  # linear time
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"bad schema: {str(error).splitlines()[0]}") from None
    fits = CheckResult.passed("fits the schema")

    def check(candidate: str, context: Context) -> CheckResult:
        try:
            value = orjson.loads(candidate)
        except orjson.JSONDecodeError as error:
            return CheckResult.failed(
                f"it is not JSON, from line {error.lineno}, column {error.colno}",
                "Answer with one JSON value, and no text or code fence around it.",
            )
        if validator.is_valid(value):
            return fits
        errors = islice(validator.iter_errors(value), 5)
        return CheckResult.failed("; ".join(map(_schema_miss, errors)))

    return Rule(id, "JSON schema", check, **options)


def _refuse_retrieval(uri: str) -> NoReturn:
    raise ValueError("a $ref must point inside the schema")


def _schema_miss(error: Any) -> str:
    where = ".".join(map(str, error.instance_path)) or "the value"
    if len(error.message) > LONGEST:
        return f"{where} fails {show(error.schema_path[-1] if error.schema_path else False)}"
    return f"{where}: {error.message}"


class _Terms:
    """Words and phrases, to be found as a reader would find them."""

    def __init__(self, terms: Iterable[str], case_sensitive: bool) -> None:
        listed = [terms] if isinstance(terms, str) else list(terms)
        if not listed or not all(plain(term).strip() for term in listed):
            raise ValueError("Give at least one term, and no empty one")
        self._fold: Callable[[str], str] = str if case_sensitive else caseless
        flags = re.NOFLAG if case_sensitive else re.IGNORECASE
        self.patterns = {
            term: re.compile(_term_pattern(self._fold(plain(term)).strip()), flags)
            for term in listed
        }

    def found_in(self, text: str) -> list[str]:
        forms = [self._fold(form) for form in readings(text)]
        return [term for term, it in self.patterns.items() if any(map(it.search, forms))]


def _term_pattern(term: str) -> str:
    def edge(character: str) -> str:
        # Scripts from Thai onward, Chinese and Japanese among them, may put no space between words.
        spaced = character.isalnum() and (character < "\u0e00" or "\u1e00" <= character < "\u2000")
        return "[^\\W_¹²³\u0e00-\u1dff\u2000-\U0010ffff]" if spaced else "(?!)"

    # A hyphen joins words as a space does. With a space before it, it is a dash, and parts them.
    words = re.split(r"\s+|(?<=[^\W_])[-_](?=[^\W_])", term)
    phrase = r"(?:\s+|_|-(?:\r?\n\s*)?)".join(map(re.escape, words))
    return f"(?<!{edge(term[0])}){phrase}(?!{edge(term[-1])})"
