"""What `rubric inspect` reports, as the JSON that `--json` prints."""

import base64
from collections.abc import Iterator
from typing import Any

from ..core.case import Case, Tier
from ..core.operation import Operation
from ..core.options import Options
from ..core.selection import select
from ..fuzzer.graph import Graph, build_graph
from ..fuzzer.spec.opinion import LintResult
from ..target.discover.find import Discovered

FORMAT_VERSION = 1


def describe_api(found: Discovered, options: Options, *, samples: bool) -> dict[str, Any]:
    api, graph = found.api, build_graph(found.api)
    operations = select(api, options)
    described = [_operation(operation, graph) for operation in operations]
    report = {
        "format_version": FORMAT_VERSION,
        "title": api.title,
        "openapi": api.dialect,
        "source": found.source,
        "origin": found.origin or None,
        "operations": described,
        "warnings": [*api.left_out, *api.warnings],
        "notes": [] if api.operations else ["The document describes no operation to test."],
    }
    if samples:
        report["seed"] = seed = options.seed or 0
        sampled = _samples(found, operations, options, seed)
        for entry, cases in zip(described, sampled, strict=True):
            entry |= cases
    return report


def add_lint(report: dict[str, Any], lint: LintResult) -> None:
    report["warnings"] += lint.warnings
    report["notes"] += filter(None, [lint.incomplete])


def _operation(operation: Operation, graph: Graph) -> dict[str, Any]:
    return {
        "endpoint": operation.endpoint,
        "bucket": graph.bucket(operation.endpoint),
        "method": operation.method,
        "path": operation.path,
        "base_path": operation.base_path,
        "operation_id": operation.operation_id or None,
        "summary": operation.summary,
        "tags": list(operation.tags),
        "deprecated": operation.deprecated,
        "needs_login": operation.needs_login,
        "parameters": [
            {"name": parameter.name, "in": parameter.location, "required": parameter.required}
            for parameter in operation.parameters
        ],
        "media_types": [body.media_type for body in operation.bodies],
        **graph.describe(operation.endpoint),
        "unusable": operation.unusable or None,
    }


def _samples(
    found: Discovered, operations: list[Operation], options: Options, seed: int
) -> Iterator[dict[str, Any]]:
    # Imported here, because a plain listing should not wait for Hypothesis.
    from ..fuzzer.cases import CaseMaker

    fixed = frozenset(("header", name.lower()) for name, _ in options.headers)
    fixed |= {("cookie", name.lower()) for name, _ in options.login.cookies}
    maker = CaseMaker(found.api, seed, fixed)
    for operation in operations:
        made = maker.of(operation)
        # Where the schema allows nothing, a run still tries the nearest miss. That is no sample.
        happy = [case for case in made.tier(Tier.HAPPY) if not made.violation(case.inputs)]
        tiers = [happy if tier is Tier.HAPPY else made.tier(tier) for tier in options.tiers]
        problems = (made.violation(inputs) for inputs in made.starts())
        reason = operation.unusable or next(filter(None, problems), "no request can be encoded")
        yield {
            "cases": [_sample(case, operation) for cases in tiers for case in cases],
            "no_happy_case": None if happy else reason,
        }


def _sample(case: Case, operation: Operation) -> dict[str, Any]:
    from ..fuzzer.wire import encode

    request = encode(operation, case.inputs)
    sample: dict[str, Any] = {
        "tier": case.tier.value,
        "why": case.why,
        "labelled": case.labelled,
        "method": request.method,
        "target": request.target,
        "headers": dict(request.headers),
        "body": None,
    }
    if request.body is not None:
        sample["body"] = request.body.decode(errors="replace")
        if sample["body"].encode() != request.body:
            sample["body_base64"] = base64.b64encode(request.body).decode()
    return sample
