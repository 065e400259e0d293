"""Ready-made rules for text and JSON. Each also takes `weight=`, `required=` and `when=`."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any, NoReturn, TypedDict, Unpack

import orjson

from .evidence import LONGEST, MOST_COUNTED, show, show_match
from .model import CUT_SHORT, CheckResult, Context, Rule
from .reading import BLOCK_END, caseless, plain, readings, without_comments

_MOST_SHOWN = 5  # misses of a schema
_INDIC = "[\u0900-\u0963\u0966-\u0dff]"  # its vowel signs are no letters to Python
_ONLY_WORDS = re.compile(rf"(?:[^\W_]|{_INDIC}|[\s'’,-])+[.!?]?")
# A phrase may wrap to the next line, but does not run on into the next paragraph.
_SPACE = rf"[^\S\n{BLOCK_END}]"
_BETWEEN_WORDS = rf"(?:{_SPACE}*+\n{_SPACE}*+|{_SPACE}++|_|-(?:\r?\n\s*)?)"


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
        if context.cut:
            return CUT_SHORT
        words = len(_worded(candidate, context).split())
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
        candidate = _worded(candidate, context)
        # Nobody reads a tag, a link's address or a comment. Only a term like them counts there.
        *written, shown = readings(without_comments(candidate))
        found = wanted.found_in([shown])
        found += [term for term in wanted.found_in(written) if not _ONLY_WORDS.fullmatch(term)]
        found += [term for term in wanted.found_in([plain(candidate)]) if "<!--" in term]
        if missing := [show(term) for term in wanted.patterns if term not in found]:
            named = ", ".join(missing)
            return CheckResult.failed(f"missing {named}", f"Include {named}.", count=len(missing))
        return CheckResult.passed("every term appears")

    return Rule(id, "Required terms", check, **options)


def forbidden_terms(
    id: str, terms: Iterable[str], *, case_sensitive: bool = False, **options: Unpack[RuleOptions]
) -> Rule:
    """No term may appear, as a whole word or phrase."""
    barred = _Terms(terms, case_sensitive)

    def check(candidate: str, context: Context) -> CheckResult:
        forms = list(readings(candidate))
        if found := ", ".join(map(show, barred.found_in(forms))):
            count = max(map(barred.count_in, forms))
            return CheckResult.failed(f"found {found}", f"Remove {found}.", count=count)
        return CUT_SHORT if context.cut else CheckResult.passed("no forbidden term appears")

    return Rule(id, "Forbidden terms", check, **options)


def pii_free(id: str = "pii_free", **options: Unpack[RuleOptions]) -> Rule:
    """No e-mail address, or phone, card, bank account or US social security number."""
    from .personal_data import find_personal_data

    def check(candidate: str, context: Context) -> CheckResult:
        if found := dict(find_personal_data(candidate)):
            evidence, count = f"found {', '.join(found)}", sum(found.values())
            return CheckResult.failed(evidence, "Remove the personal data.", count=count)
        return CUT_SHORT if context.cut else CheckResult.passed("no personal data found")

    return Rule(id, "No personal data", check, **options)


def regex(id: str, pattern: str, **options: Unpack[RuleOptions]) -> Rule:
    """The pattern must match somewhere."""
    from .patterns import compile_pattern

    search = compile_pattern(pattern).search
    present = CheckResult.passed(f"{pattern} matches")
    absent = CheckResult.failed(f"nothing matches {pattern}")

    def check(candidate: str, context: Context) -> CheckResult:
        return (
            present if search(candidate) or (context.values and search(context.values)) else absent
        )

    return Rule(id, id, check, **options)


def regex_absent(id: str, pattern: str, **options: Unpack[RuleOptions]) -> Rule:
    """The pattern must match nowhere."""
    from .patterns import compile_pattern

    compiled = compile_pattern(pattern)
    search = compiled.search
    absent = CheckResult.passed(f"nothing matches {pattern}")

    def check(candidate: str, context: Context) -> CheckResult:
        match = search(candidate)
        if match is None and context.values:
            match = search(candidate := context.values)
        if match is None:
            return CUT_SHORT if context.cut else absent
        # No agent retries a response, and a load test has no time to count.
        count = 1 if context.endpoint else _counted(compiled.finditer(candidate))
        return CheckResult.failed(f"found {show_match(candidate, *match.span())}", count=count)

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
        most = _MOST_SHOWN if context.endpoint else MOST_COUNTED  # only the retry loop counts
        errors = list(islice(validator.iter_errors(value), most))
        shown = "; ".join(map(_schema_miss, errors[:_MOST_SHOWN]))
        return CheckResult.failed(shown, count=len(errors))

    return Rule(id, "JSON schema", check, **options)


def _worded(candidate: str, context: Context) -> str:
    return candidate if context.values is None else context.values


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

    def found_in(self, texts: Iterable[str]) -> list[str]:
        forms = [self._fold(text) for text in texts]
        return [term for term, it in self.patterns.items() if any(map(it.search, forms))]

    def count_in(self, text: str) -> int:
        form = self._fold(text)
        return sum(_counted(it.finditer(form)) for it in self.patterns.values())


def _counted(places: Iterable[object]) -> int:
    return sum(1 for _ in islice(places, MOST_COUNTED))


def _term_pattern(term: str) -> str:
    def edge(character: str) -> str:
        if re.match(_INDIC, character):
            return _INDIC
        # Scripts from Thai onward, Chinese and Japanese among them, may put no space between words.
        spaced = character.isalnum() and (character < "\u0e00" or "\u1e00" <= character < "\u2000")
        return "[^\\W_¹²³\u0e00-\u1dff\u2000-\U0010ffff]" if spaced else "(?!)"

    # A hyphen joins words as a space does. With a space before it, it is a dash, and parts them.
    words = re.split(r"\s+|(?<=[^\W_])[-_](?=[^\W_])", term)
    phrase = _BETWEEN_WORDS.join(map(re.escape, words))
    # "won't" does not say "won", though "refund's" says "refund".
    return rf"(?<!{edge(term[0])}){phrase}(?!{edge(term[-1])}|(?<=[nN])'[tT]\b)"
