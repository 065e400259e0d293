"""A Markdown summary, short enough for a CI job's page or a pull request's comment."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.run import Run
from . import outline
from .causes import Cause, causes_of, foremost, grouped_causes
from .compare import Change, Comparison
from .files import write_atomic
from .text import cut, number, percent, plain, signed

_MOST_ROWS = 25
_MOST_ITEMS = 10
_LONGEST_TEXT = 240
_LONGEST_CURL = 1000
# GitHub turns these into links, or notifies someone, whatever is escaped in them.
_LIVE_WORD = re.compile(r"@|://|www\.|#\d|:\w+:", re.IGNORECASE)


def write_markdown(run: Run, path: str | Path, comparison: Comparison | None = None) -> None:
    write_atomic(path, render_markdown(run, comparison))


def render_markdown(run: Run, comparison: Comparison | None = None) -> str:
    facts = [f"{_text(run.title)} {_code(run.url)}".strip(), f"{run.command}, seed {run.seed}"]
    if run.command != "fuzz":
        facts.append(f"thresholds: {outline.limits(run.thresholds)}")
    blocks = [
        f"## {'✅' if not run.exit_code else '❌'} Rubric: {outline.verdict(run)}",
        f"**{outline.outcome(run)}.** {outline.traffic(run)}.",
        " · ".join(facts),
        _items(map(_text, outline.gate_reasons(run))),
        outline.ungated(run),
        *(f"> {_text(caution)}" for caution in outline.cautions(run)),
        *_capacity(run),
        *_findings(run),
        *([] if run.command == "fuzz" else _section("Endpoints", _endpoints(run))),
        *_section("Not tested", _untested(run)),
        *_section("Rules", _rules(run)),
        *_section("Warnings", _items(map(_text, run.warnings))),
        *_section("Left over", _items(map(_text, run.leftovers))),
        f"LLM: {_text(outline.llm_in_words(run))}" if run.llm else "",
    ]
    return _joined(blocks) + ("\n" + render_comparison(comparison) if comparison else "")


def render_comparison(comparison: Comparison) -> str:
    rows = [
        [
            change.verdict,
            _code(change.endpoint),
            _moved(change.p50),
            _moved(change.p95),
            f"{percent(change.errors.before)} → {percent(change.errors.after)}",
        ]
        for change in comparison.endpoints
        if comparison.timed and (change.before.requests or change.after.requests)
    ]
    new = causes_of(comparison.after, comparison.new_findings)
    fixed = causes_of(comparison.before, comparison.fixed_findings)
    blocks = [
        f"## {'❌' if comparison.regressed else '✅'} Against the baseline: {comparison.verdict}",
        f"**{comparison.outcome}.** {comparison.criterion}",
        _items(map(_text, comparison.regressions)),
        *(f"> {_text(warning)}" for warning in comparison.warnings),
        _table(("Change", "Endpoint", "p50 ms", "p95 ms", "Errors"), rows, 2),
        *_section("New findings", _items(map(_headline, new))),
        *_section("Fixed findings", _items(map(_headline, fixed))),
        *_section("Added endpoints", _items(map(_code, comparison.added))),
        *_section("Removed endpoints", _items(map(_code, comparison.removed))),
    ]
    return _joined(blocks)


def _capacity(run: Run) -> list[str]:
    if not run.capacity:
        return []
    words, limit = outline.capacity_in_words(run.capacity), outline.capacity_limit(run.capacity)
    return _section("Capacity", f"**{words}.** {_text(limit)}")


def _findings(run: Run) -> list[str]:
    groups = grouped_causes(run)
    if not groups:
        return []
    errors = groups.get("error", [])
    shown = foremost(errors, _MOST_ITEMS)
    blocks = [f"### Findings: {outline.findings_in_words(run)}"]
    for cause in shown:
        finding = cause.example
        blocks.append(_headline(cause))
        if diagnosis := outline.diagnosis_of(run, finding):
            blocks.append(f"Fix{' (LLM)' * (diagnosis.source == 'llm')}: {_text(diagnosis.fix)}")
        if len(finding.curl) > _LONGEST_CURL:
            command = _code(f"rubric report REPORT --finding {finding.id} --curl")
            blocks.append(f"Its long curl command: {command}")
        elif finding.curl:
            fence = _fence(finding.curl, 3)
            blocks.append(f"{fence}sh\n{plain(finding.curl, lines=True)}\n{fence}")
    rest = [cause for cause in errors if cause not in shown] + groups.get("warning", [])
    return [*blocks, _items(map(_headline, rest))]


def _headline(cause: Cause) -> str:
    finding = cause.example
    what = f"**{outline.group_of(finding)}** {_text(cause.summary)}"
    return f"{what} · {_code(finding.endpoint)}{cause.and_more} ({_code(finding.id)})"


def _endpoints(run: Run) -> str:
    results = [result for result in outline.worst_first(run) if result.requests]
    rows = [
        [
            result.status if result.status == "PASSED" else f"**{result.status}**",
            _code(result.endpoint),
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
    thin = outline.any_thin(results[:_MOST_ROWS])
    return _table(header, rows, 2) + f"\n\n† {outline.LOW_SAMPLE}" * thin


def _untested(run: Run) -> str:
    return _items(
        f"{reason.status} {_code(reason.endpoints[0])}"
        + f" and {len(reason.endpoints) - 1:,} more" * (len(reason.endpoints) > 1)
        + f": {_text(reason.text)}"
        for reason in outline.reasons(run, outline.UNTESTED)
    )


def _rules(run: Run) -> str:
    rows = [
        [_code(f"{rule.rubric}/{rule.id}"), f"{rule.checked:,}", percent(rule.pass_rate_pct)]
        for rule in run.rules
    ]
    return _table(("Rule", "Checked", "Held"), rows, 1)


def _moved(change: Change) -> str:
    text = f"{number(change.before)} → {number(change.after)} ({signed(change.share)})"
    return f"**{text}**" if change.verdict in ("worse", "better") else text


def _joined(blocks: list[str]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def _section(title: str, body: str) -> list[str]:
    return [f"### {title}", body] if body else []


def _items(items: Iterable[str]) -> str:
    lines = [f"- {item}" for item in items]
    rest = len(lines) - _MOST_ITEMS
    return "\n".join(lines[:_MOST_ITEMS] + [f"- … and {rest:,} more"] * (rest > 0))


def _table(header: Sequence[str], rows: list[list[str]], left: int) -> str:
    """The first `left` columns are words, and the others figures."""
    if not rows:
        return ""
    rule = ["---"] * left + ["---:"] * (len(header) - left)
    lines = [
        "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
        for row in (header, rule, *rows[:_MOST_ROWS])
    ]
    rest = len(rows) - _MOST_ROWS
    return "\n".join(lines) + f"\n\n… and {rest:,} more in the full report." * (rest > 0)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def _code(text: str) -> str:
    text = cut(plain(text), _LONGEST_TEXT)
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}" if text.strip() else ""


def _text(text: str) -> str:
    words = [
        _code(word) if _LIVE_WORD.search(word) else re.sub(r"[\\`*_\[\]<>&|~$#]", r"\\\g<0>", word)
        for word in cut(plain(text), _LONGEST_TEXT).split()
    ]
    # At the start of a line, these would open a list or draw a rule.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", " ".join(words))
