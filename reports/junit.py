"""JUnit XML: a test for each endpoint and journey, and one that fails when the run did."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..core.run import EndpointResult, Finding, JourneyResult, Run
from ..core.text import counted, cut, millis, percent, plain, some
from . import content, journeys

_MOST_REQUESTS = 5
_LONGEST_LINE = 500


def render_junit(run: Run) -> str:
    root = Element("testsuites", name="rubric")
    name = plain(f"rubric {run.command} {run.title or run.url}")
    suite = SubElement(root, "testsuite", name=name)
    if run.started_at:
        suite.set("timestamp", plain(run.started_at[:19]))  # JUnit's has no zone
    properties = SubElement(suite, "properties")
    for key, value in (("url", run.url), ("seed", str(run.seed)), ("rubric", run.rubric_version)):
        SubElement(properties, "property", name=key, value=plain(value))

    findings = defaultdict(list)
    for group in content.grouped_findings(run).values():
        for finding in group:
            findings[finding.endpoint].append(finding)
    for result in run.endpoints:
        _endpoint(suite, run, result, findings[result.endpoint])
    for journey in run.journeys:
        _journey(suite, run, journey)
    _gate(suite, run)

    return as_document(root, suite, run.summary.duration_seconds, skipped="*/skipped")


def as_document(root: Element, suite: Element, seconds: float, **more_counts: str) -> str:
    """Each count is that of a path within `suite`. Jenkins refuses `more_counts` on the root."""
    totals = {"tests": "testcase", "failures": "*/failure", "errors": "*/error"}
    for element, counts in ((root, totals), (suite, totals | more_counts)):
        element.attrib |= {key: str(len(suite.findall(path))) for key, path in counts.items()}
        element.set("time", f"{seconds:.3f}")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(suite: Element, run: Run, name: str) -> Element:
    return SubElement(
        suite, "testcase", classname=f"rubric.{run.command}", name=plain(name), time="0"
    )


def _endpoint(suite: Element, run: Run, result: EndpointResult, findings: list[Finding]) -> None:
    case = _case(suite, run, result.endpoint)
    head = filter(None, [_figures(result), result.settings])
    details = "\n\n".join([*head, *(_described(run, finding) for finding in findings)])
    errors = [finding for finding in findings if content.group_of(finding) == "error"]
    failed, kind = result.status in ("FAILED", "DEGRADED"), result.status
    message = result.reason or result.status
    if errors and (run.command == "fuzz" or (run.command == "run" and not failed)):
        failed, kind, message = True, "FAILED", "; ".join(map(content.summary_of, errors))
    if failed and not run.passed:
        SubElement(case, "failure", type=kind, message=plain(message)).text = details
        return
    if result.status in content.UNTESTED:
        SubElement(case, "skipped", message=plain(f"{result.status}: {result.reason}"))
    SubElement(case, "system-out").text = details


def _journey(suite: Element, run: Run, journey: JourneyResult) -> None:
    case = _case(suite, run, f"journey {journey.name}")
    cells = zip(journeys.HEADER[2:], journeys.figures(journey), strict=True)
    details = plain("; ".join(filter(None, [*map(": ".join, cells), journeys.note(journey)])))
    if journey.status == "PASSED":
        SubElement(case, "system-out").text = details
    else:
        SubElement(
            case, "failure", type=journey.status, message=plain(journey.reason)
        ).text = details


def _gate(suite: Element, run: Run) -> None:
    """The suite can fail with no endpoint to blame: too little was tested, for one."""
    case = _case(suite, run, "suite result")
    if run.exit_code:
        message = plain("; ".join(run.reasons) or content.verdict(run))
        tag = "error" if run.interrupted or run.own_faults else "failure"
        SubElement(case, tag, type=content.verdict(run), message=message).text = message
    notes = [
        *_changes(run),
        content.outcome(run),
        content.traffic(run),
        *([content.capacity_in_words(run)] if run.capacity else []),
        *content.cautions(run),
        *run.warnings,
        *(f"Left over: {text}" for text in run.leftovers),
        *(f"Unchecked: {text}" for text in run.unchecked),
    ]
    SubElement(case, "system-out").text = "\n".join(map(plain, notes))


def _changes(run: Run) -> list[str]:
    lines = [content.changes_in_words(run)] if run.changed or run.watched else []
    for change in run.changed[: content.MOST_CHANGES]:
        lines += [
            f"Changed: {change.what} (GET {change.target})",
            f"  Before: {change.before}",
            f"  After: {change.after}",
            f"  Perhaps caused by: {some(change.requests, _MOST_REQUESTS) or content.NO_SUSPECT}",
        ]
    if len(run.changed) > content.MOST_CHANGES:
        lines.append(f"… and {len(run.changed) - content.MOST_CHANGES:,} more in the JSON report")
    return [cut(text, _LONGEST_LINE) for text in lines]


def _figures(result: EndpointResult) -> str:
    successes = content.successes(result)
    few = " (few requests)" if result.low_sample else ""
    return (
        f"{counted(result.requests, 'request')}, p50 {millis(result.p50_ms)},"
        f" p95 {millis(result.p95_ms)}{few},"
        f" p99 {millis(result.p99_ms)}, errors {percent(result.error_rate_pct)}"
    ) + plain(f", successes {successes}" if successes else "")


def _described(run: Run, finding: Finding) -> str:
    lines = [f"{content.group_of(finding)} {finding.id}: {content.summary_of(finding)}"]
    if diagnosis := content.diagnosis_of(run, finding):
        lines.append(f"Fix: {diagnosis.fix}")
    return plain("\n".join([*lines, finding.curl]), lines=True)
