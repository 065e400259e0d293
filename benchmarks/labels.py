"""Check the labels of generated cases against two validators that Rubric does not label with.

    python benchmarks/labels.py FOLDER [--seed N] [--verbose]

FOLDER holds OpenAPI documents; one that is spread over files is a subfolder with an `openapi.*`
or `swagger.*` file somewhere in it. Both validators are given the bytes, never Rubric's values.

- `jsonschema` judges each JSON body against the normalised schema. Any disagreement is exit 1.
- openapi-core judges whole OpenAPI 3 requests against the document as it was written.
"""

import argparse
import base64
import json
import math
import re
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from http.cookies import SimpleCookie
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

import regress
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema_path import SchemaPath
from openapi_core.testing import MockRequest
from openapi_core.validation import request as core
from werkzeug.datastructures import MultiDict

from rubric.core.case import Case, Tier
from rubric.core.exchange import Request
from rubric.core.operation import Api, Operation
from rubric.fuzzer.cases import CaseMaker, OperationCases
from rubric.fuzzer.spec import load_file
from rubric.fuzzer.spec.limits import Allowance
from rubric.fuzzer.spec.parse import parse
from rubric.fuzzer.wire import encode

SUFFIXES = (".json", ".yaml", ".yml")
BEYOND_THE_TIERS = 60  # systematic cases for each operation, and as many hostile ones
COLUMNS = ("Operations", "With a happy case", "JSON bodies", "Disputed", "Requests", "Disputed ")


def documents(folder: Path) -> Iterator[tuple[str, Path]]:
    for entry in sorted(folder.iterdir()):
        roots = sorted(it for it in entry.rglob("*") if it.stem in ("openapi", "swagger"))
        if roots or entry.suffix in SUFFIXES:
            yield entry.name, roots[0] if roots else entry


@cache
def ecma(pattern: str) -> regress.Regex:
    try:
        return regress.Regex(pattern, "u")
    except regress.RegressError:  # browsers allow more spellings without the flag
        return regress.Regex(pattern)


def ecma_pattern(validator: Any, pattern: str, text: Any, _: Any) -> Iterator[ValidationError]:
    """Python's own `$` also matches before a final newline, and its `\\d` is not only ASCII."""
    if isinstance(text, str) and ecma(pattern).find(text) is None:
        yield ValidationError("does not match")


def exact_multiple(validator: Any, step: float, value: Any, _: Any) -> Iterator[ValidationError]:
    """jsonschema's own check divides as floats, by which 0.3 is no multiple of 0.1."""
    finite = type(value) in (int, float) and abs(value) != math.inf
    if finite and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("is not a multiple")


def openapi_formats() -> FormatChecker:
    checker = FormatChecker(Draft202012Validator.FORMAT_CHECKER.checkers)

    def within(low: int, high: int) -> Callable[[Any], bool]:
        return lambda value: type(value) not in (int, float) or low <= value < high

    for bits in (8, 16, 32, 64):
        checker.checks(f"int{bits}")(within(-(2 ** (bits - 1)), 2 ** (bits - 1)))
        checker.checks(f"uint{bits}")(within(0, 2**bits))
    checker.checks("byte", ValueError)(
        lambda text: not isinstance(text, str) or base64.b64decode(text, validate=True) is not None
    )
    return checker


Independent = validators.extend(
    Draft202012Validator, {"pattern": ecma_pattern, "multipleOf": exact_multiple}
)
FORMATS = openapi_formats()


def body_fault(operation: Operation, request: Request) -> str | None:
    """Why `jsonschema` refuses the body, "" if it does not, and None if the body is not JSON."""
    media_type = dict(request.headers).get("Content-Type", "")
    schemas = [body.schema for body in operation.bodies if body.media_type == media_type]
    if (
        request.body is None
        or not schemas
        or not media_type.split(";")[0].endswith(("/json", "+json"))
    ):
        return None
    try:
        value = json.loads(request.body)
    except ValueError:
        return "not JSON"
    root = {"allOf": schemas[:1], "$defs": operation.defs}
    error = next(Independent(root, format_checker=FORMATS).iter_errors(value), None)
    return f"{error.validator}: {error.message[:100]}" if error else ""


class WholeRequests:
    """openapi-core, with each path under an alias so that only parameters and body are judged."""

    def __init__(self, path: Path, api: Api) -> None:
        document = parse(path.read_bytes(), path.name, Allowance(), [])
        paths = document.get("paths", {})
        self.aliases = {key: f"/judged/{number}" for number, key in enumerate(paths)}
        for item in paths.values():
            for holder in (item, *(it for it in item.values() if isinstance(it, dict))):
                holder.pop("servers", None)
        aliased = {alias: paths[key] for key, alias in self.aliases.items()}
        spec = SchemaPath.from_dict(
            {**document, "servers": [{"url": "/"}], "paths": {**paths, **aliased}}, handlers={}
        )
        version = api.dialect[:3].replace(".", "")
        self.validators = [
            getattr(core, f"V{version}Request{part}Validator")(spec)
            for part in ("Parameters", "Body")
        ]

    def fault(self, operation: Operation, request: Request) -> str:
        path, _, query = request.target.partition("?")
        form = re.sub(r"\{[^}]+\}", "([^/]+)", operation.path.split("#")[0].split("?")[0])
        names = re.findall(r"\{([^}]+)\}", operation.path)
        values = map(unquote, re.search(f"{form}$", path).groups())
        headers = dict(request.headers)
        mock = MockRequest(
            "http://example.invalid",
            request.method,
            self.aliases[operation.path],
            args=MultiDict(parse_qsl(query, keep_blank_values=True)),
            view_args=dict(zip(names, values, strict=False)),
            headers=headers,
            cookies={
                key: unquote(it.value)
                for key, it in SimpleCookie(headers.get("Cookie", "")).items()
            },
            data=request.body,
            content_type=headers.get("Content-Type", ""),
        )
        try:
            error = next((it for each in self.validators for it in each.iter_errors(mock)), None)
        except Exception as crash:
            return f"raised {type(crash).__name__}: {str(crash)[:100]}"
        if error is None:
            return ""
        cause = error.__cause__ or error
        detail = next(iter(getattr(cause, "schema_errors", ())), None)
        kind = f"{type(error).__name__}/{detail.validator if detail else type(cause).__name__}"
        return f"{kind}: {(detail.message if detail else str(cause))[-100:]}"


def further(cases: OperationCases) -> Iterator[Case]:
    for base in cases.starts()[:1]:
        yield from islice(cases.changes(base), BEYOND_THE_TIERS)
        yield from islice(cases.hostile(base), BEYOND_THE_TIERS)


def check(path: Path, seed: int, notes: Counter[str], verbose: bool) -> Counter[str]:
    api = load_file(path)
    maker, counts = CaseMaker(api, seed), Counter[str]()
    whole = WholeRequests(path, api) if api.dialect.startswith("3") else None

    def dispute(column: str, validator: str, case: Case, fault: str) -> None:
        counts[column] += 1
        notes[f"{validator}, {case.tier}: {fault.partition(':')[0] or 'accepted'}"] += 1
        if verbose:
            print(
                f"{validator} | {path.name} | {case.endpoint} | {case.why} | {fault!a}",
                file=sys.stderr,
            )

    for operation in api.operations:
        cases = maker.of(operation)
        tiers = [case for tier in Tier for case in cases.tier(tier)]
        happy = any(case.tier is Tier.HAPPY and case.labelled for case in tiers)
        counts.update({"Operations": 1, "With a happy case": happy})
        if not happy:
            reason = operation.unusable or (tiers[0].why if tiers else "nothing can be sent")
            notes[f"no happy case for {operation.endpoint} in {path.name}: {reason}"] += 1
        seen = set()
        for number, case in enumerate([*tiers, *further(cases)]):
            request = encode(replace(operation, base_path=""), case.inputs)
            if not case.labelled or request in seen:
                continue
            seen.add(request)
            malformed = case.tier is Tier.MALFORMED
            if (fault := body_fault(operation, request)) is not None:
                counts["JSON bodies"] += 1
                if bool(fault) != (malformed and case.changed[:1] in ((), ("body",))):
                    dispute("Disputed", "jsonschema", case, fault)
            if whole and number < len(tiers):
                counts["Requests"] += 1
                if bool(fault := whole.fault(operation, request)) != malformed:
                    dispute("Disputed ", "openapi-core", case, fault)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="print each disputed case")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    started, total, notes = time.process_time(), Counter[str](), Counter[str]()
    print(f"| Document | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for name, path in documents(arguments.folder):
        counts = check(path, arguments.seed, notes, arguments.verbose)
        total += counts
        print(f"| {name} | {' | '.join(f'{counts[it]:,}' for it in COLUMNS)} |", flush=True)
    print(f"| All | {' | '.join(f'{total[it]:,}' for it in COLUMNS)} |\n")
    for note, count in sorted(notes.items()):
        print(f"- {note} ({count:,})")
    print(f"\n{time.process_time() - started:.0f} CPU-seconds")
    return int(bool(total["Disputed"]))


if __name__ == "__main__":
    sys.exit(main())
