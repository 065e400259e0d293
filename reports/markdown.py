"""A Markdown summary, short enough for a CI job's page or a pull request's comment."""

from pathlib import Path

from ..core.run import Run
from . import outline
from .causes import Cause, causes_of, foremost, grouped_causes
from .compare import Change, Comparison
from .files import write_atomic
from .markdown_syntax import (
    MOST_ITEMS,
    MOST_ROWS,
    bullets,
    code,
    fence_for,
    joined,
    prose,
    section,
    table,
)
from .text import number, percent, plain, signed, some

_LONGEST_CURL = 3000
_MOST_REQUESTS = 3


def write_markdown(run: Run, path: str | Path, comparison: Comparison | None = None) -> None:
    write_atomic(path, render_markdown(run, comparison))


def render_markdown(run: Run, comparison: Comparison | None = None) -> str:
    facts = [f"{prose(run.title)} {code(run.url)}".strip(), f"{run.command}, seed {run.seed}"]
    if run.command != "fuzz":
        facts.append(f"thresholds: {outline.limits(run.thresholds)}")
    blocks = [
        f"## {'✅' if not run.exit_code else '❌'} Rubric: {outline.verdict(run)}",
        *_changes(run),
        f"**{outline.outcome(run)}.** {outline.traffic(run)}.",
        f"{outline.changes_in_words(run)}." if run.watched and not run.changed else "",
        " · ".join(facts),
        bullets(map(prose, outline.gate_reasons(run))),
        outline.ungated(run),
        *(f"> {prose(caution)}" for caution in outline.cautions(run)),
        *_capacity(run),
        *_findings(run),
        *([] if run.command == "fuzz" else section("Endpoints", _endpoints(run))),
        *section("Not tested", _untested(run)),
        *section("Rules", _rules(run)),
        *section("Warnings", bullets(map(prose, run.warnings))),
        *section("Left over", bullets(map(prose, run.leftovers))),
        f"LLM: {prose(outline.llm_in_words(run))}" if run.llm else "",
    ]
    return joined(blocks) + ("\n" + render_comparison(comparison) if comparison else "")


def render_comparison(comparison: Comparison) -> str:
    rows = [
        [
            change.verdict,
            code(change.endpoint),
            _moved(change.p50),
            _moved(change.p95),
            f"{percent(change.errors.before)} → {percent(change.errors.after)}",
        ]
        for change in comparison.endpoints
        if comparison.timed and (change.before.requests or change.after.requests)
    ]
    new = causes_of(comparison.after, comparison.new_findings)
    fixed = causes_of(comparison.before, comparison.fixed_findings)
    untried = (
        section(title, bullets(map(_headline, causes_of(run, findings))))
        for title, run, findings in comparison.not_compared
    )
    mark = "❌" if comparison.regressed else "✅" if comparison.overlaps else "⚠️"
    blocks = [
        f"## {mark} Against the baseline: {comparison.verdict}",
        f"**{comparison.outcome}.** {comparison.criterion}",
        bullets(map(prose, comparison.regressions)),
        *(f"> {prose(warning)}" for warning in comparison.warnings),
        table(("Change", "Endpoint", "p50 ms", "p95 ms", "Errors"), rows, 2),
        *section("New findings", bullets(map(_headline, new))),
        *section("Fixed findings", bullets(map(_headline, fixed))),
        *(block for blocks in untried for block in blocks),
        *section("Added endpoints", bullets(map(code, comparison.added))),
        *section("Removed endpoints", bullets(map(code, comparison.removed))),
    ]
    return joined(blocks)


def _changes(run: Run) -> list[str]:
    if not run.changed:
        return []
    items = []
    for change in run.changed:
        causes = some([code(request) for request in change.requests], _MOST_REQUESTS)
        items.append(
            f"{prose(change.what)} ({code(f'GET {change.target}')})\n"
            f"  - Before: {code(change.before)}\n"
            f"  - After: {code(change.after)}\n"
            f"  - Perhaps caused by: {causes or outline.NO_SUSPECT}"
        )
    return [f"⚠️ **{outline.changes_in_words(run)}.**", bullets(items)]


def _capacity(run: Run) -> list[str]:
    if not run.capacity:
        return []
    words, limit = outline.capacity_in_words(run.capacity), outline.capacity_limit(run.capacity)
    return section("Capacity", f"**{words}.** {prose(limit)}")


def _findings(run: Run) -> list[str]:
    groups = grouped_causes(run)
    if not groups:
        return []
    errors = groups.get("error", [])
    shown = foremost(errors, MOST_ITEMS)
    blocks = [f"### Findings: {outline.findings_in_words(run)}"]
    for cause in shown:
        finding = cause.example
        blocks.append(_headline(cause))
        if diagnosis := outline.diagnosis_of(run, finding):
            blocks.append(f"Fix{' (LLM)' * (diagnosis.source == 'llm')}: {prose(diagnosis.fix)}")
        if len(finding.curl) > _LONGEST_CURL:
            command = code(f"rubric report REPORT --finding {finding.id} --curl")
            blocks.append(f"Its long curl command: {command}")
        elif finding.curl:
            fence = fence_for(finding.curl, 3)
            blocks.append(f"{fence}sh\n{plain(finding.curl, lines=True)}\n{fence}")
    rest = [cause for cause in errors if cause not in shown] + groups.get("warning", [])
    return [*blocks, bullets(map(_headline, rest))]


def _headline(cause: Cause) -> str:
    finding = cause.example
    what = f"**{outline.group_of(finding)}** {prose(cause.summary)}"
    return f"{what} · {code(finding.endpoint)}{cause.and_more} ({code(finding.id)})"


def _endpoints(run: Run) -> str:
    results = [result for result in outline.worst_first(run) if result.requests]
    rows = [
        [
            result.status if result.status == "PASSED" else f"**{result.status}**",
            code(result.endpoint),
            f"{result.requests:,}",
            number(result.p50_ms),
            number(result.p95_ms) + "†" * outline.thin(result),
            number(result.p99_ms),
            f"{result.status_4xx:,}",
            percent(result.error_rate_pct),
        ]
        for result in results
    ]
    header = ("Status", "Endpoint", "Requests", "p50 ms", "p95 ms", "p99 ms", "4xx", "Errors")
    thin = outline.any_thin(results[:MOST_ROWS])
    return table(header, rows, 2) + f"\n\n† {outline.LOW_SAMPLE}" * thin


def _untested(run: Run) -> str:
    return bullets(
        f"{reason.status} {code(reason.endpoints[0])}"
        + f" and {len(reason.endpoints) - 1:,} more" * (len(reason.endpoints) > 1)
        + f": {prose(reason.text)}"
        for reason in outline.reasons(run, outline.UNTESTED)
    )


def _rules(run: Run) -> str:
    rows = [
        [code(f"{rule.rubric}/{rule.id}"), f"{rule.checked:,}", percent(rule.pass_rate_pct)]
        for rule in run.rules
    ]
    return table(("Rule", "Checked", "Held"), rows, 1)


def _moved(change: Change) -> str:
    text = f"{number(change.before)} → {number(change.after)} ({signed(change.share)})"
    return f"**{text}**" if change.verdict in ("worse", "better") else text
