"""A Markdown summary, short enough for a CI job's page or a pull request's comment."""

import re
from collections.abc import Iterable, Sequence

from ..core.run import Run
from ..core.text import cut, number, percent, plain, signed, some
from . import content, journeys, streams
from .causes import Cause, causes_of, foremost, grouped_causes
from .compare import Comparison, Movement

_LONGEST_CURL = 3000
_MOST_REQUESTS = 3
MOST_ROWS = 25
MOST_ITEMS = 10
_LONGEST_TEXT = 240
# GitHub turns these into links, or notifies someone, whatever is escaped in them.
_LIVE_WORD = re.compile(r"@|://|www\.|#\d|:\w+:", re.IGNORECASE)


def render_markdown(run: Run, comparison: Comparison | None = None) -> str:
    facts = [f"{prose(run.title)} {code(run.url)}".strip(), f"{run.command}, seed {run.seed}"]
    if run.command != "fuzz":
        facts.append(f"thresholds: {content.limits(run.thresholds)}")
    blocks = [
        f"## {'✅' if not run.exit_code else '❌'} Rubric: {content.verdict(run)}",
        *_changes(run),
        f"**{content.outcome(run)}.** {content.traffic(run)}.",
        f"{content.changes_in_words(run)}." if run.watched and not run.changed else "",
        " · ".join(facts),
        bullets(map(prose, content.gate_reasons(run))),
        content.ungated(run),
        *(f"> {prose(caution)}" for caution in content.cautions(run)),
        *_capacity(run),
        *_findings(run),
        *([] if run.command == "fuzz" else section("Endpoints", _endpoints(run))),
        *section("Journeys", _journeys(run)),
        *section("Streams", _streams(run)),
        *section("Not tested", _untested(run)),
        *section("Rules", _rules(run)),
        *section("Warnings", bullets(map(prose, run.warnings))),
        *section("Left over", bullets(map(prose, run.leftovers))),
        *section("Unchecked", bullets(map(prose, run.unchecked))),
        f"LLM: {prose(content.llm_in_words(run))}" if run.llm else "",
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
            f"  - Perhaps caused by: {causes or content.NO_SUSPECT}"
        )
    return [f"⚠️ **{content.changes_in_words(run)}.**", bullets(items)]


def _capacity(run: Run) -> list[str]:
    if not run.capacity:
        return []
    words, limit = content.capacity_in_words(run), content.capacity_limit(run.capacity)
    return section("Capacity", f"**{words}.** {prose(limit)}")


def _findings(run: Run) -> list[str]:
    groups = grouped_causes(run)
    if not groups:
        return []
    errors = groups.get("error", [])
    shown = foremost(errors, MOST_ITEMS)
    blocks = [f"### Findings: {content.findings_in_words(run)}"]
    for cause in shown:
        finding = cause.example
        blocks.append(_headline(cause))
        if diagnosis := content.diagnosis_of(run, finding):
            label = "Fix (LLM)" if diagnosis.source == "llm" else "Fix"
            blocks.append(f"{label}: {prose(diagnosis.fix)}")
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
    what = f"**{content.group_of(finding)}** {prose(cause.summary)}"
    return f"{what} · {code(finding.endpoint)}{cause.and_more} ({code(finding.id)})"


def _endpoints(run: Run) -> str:
    results = [result for result in content.worst_first(run) if result.requests]
    rows = [
        [
            result.status if result.status == "PASSED" else f"**{result.status}**",
            code(result.endpoint),
            f"{result.requests:,}",
            number(result.p50_ms),
            number(result.p95_ms) + ("†" if content.thin(result) else ""),
            number(result.p99_ms),
            f"{result.status_4xx:,}",
            percent(result.error_rate_pct),
        ]
        for result in results
    ]
    header = ("Status", "Endpoint", "Requests", "p50 ms", "p95 ms", "p99 ms", "4xx", "Errors")
    note = f"\n\n† {content.LOW_SAMPLE}" if content.any_thin(results[:MOST_ROWS]) else ""
    return table(header, rows, 2) + note


def _journeys(run: Run) -> str:
    rows = [[it.status, code(it.name), *journeys.figures(it)] for it in run.journeys]
    notes = (
        f"{code(it.name)}: {prose(note)}" for it in run.journeys if (note := journeys.note(it))
    )
    return "\n\n".join(filter(None, [table(journeys.HEADER, rows, 2), bullets(notes)]))


def _streams(run: Run) -> str:
    rows = [[code(name), *row] for name, it in streams.of(run) for row in streams.rows(it)]
    notes = (f"{code(name)}: {streams.summary(it)}" for name, it in streams.of(run))
    return "\n\n".join(filter(None, [table(streams.HEADER, rows, 2), bullets(notes)]))


def _untested(run: Run) -> str:
    return bullets(
        f"{reason.status} {some(list(map(code, reason.endpoints)), 1)}: {prose(reason.text)}"
        + (f". Next: {code(step)}" if (step := content.next_step(run, reason)) else "")
        for reason in content.reasons(run, content.UNTESTED)
    )


def _rules(run: Run) -> str:
    rows = [
        [code(f"{rule.rubric}/{rule.id}"), f"{rule.checked:,}", percent(rule.pass_rate_pct)]
        for rule in run.rules
    ]
    return table(("Rule", "Checked", "Held"), rows, 1)


def _moved(change: Movement) -> str:
    text = f"{number(change.before)} → {number(change.after)} ({signed(change.share)})"
    return f"**{text}**" if change.verdict in ("worse", "better") else text


def joined(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def section(title: str, body: str) -> list[str]:
    return [f"### {title}", body] if body else []


def bullets(items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in items]
    if len(lines) > MOST_ITEMS:
        lines[MOST_ITEMS:] = [f"- … and {len(lines) - MOST_ITEMS:,} more"]
    return "\n".join(lines)


def table(header: Sequence[str], rows: list[list[str]], left: int) -> str:
    """The first `left` columns are words, and the others figures."""
    if not rows:
        return ""
    rule = ["---"] * left + ["---:"] * (len(header) - left)
    lines = [
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in (header, rule, *rows[:MOST_ROWS])
    ]
    if len(rows) > MOST_ROWS:
        lines += ["", f"… and {len(rows) - MOST_ROWS:,} more in the full report."]
    return "\n".join(lines)


def fence_for(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def code(text: str) -> str:
    text = cut(plain(text), _LONGEST_TEXT)
    fence = fence_for(text, 1)
    space = " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}" if text.strip() else ""


def prose(text: str) -> str:
    words = [
        code(word) if _LIVE_WORD.search(word) else re.sub(r"[\\`*_\[\]<>&|~$#]", r"\\\g<0>", word)
        for word in cut(plain(text), _LONGEST_TEXT).split()
    ]
    # At the start of a line, these would open a list or draw a rule.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", " ".join(words))
