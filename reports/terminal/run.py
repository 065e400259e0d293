"""A finished run. The verdict comes last, where the eye is when the command ends."""

from rich.console import Console
from rich.text import Text

from ...core.run import Capacity, Finding, Run
from ...core.text import counted, cut, number, percent, some
from .. import content
from ..causes import causes_of
from .access import access_table
from .endpoints import endpoint_table, reason_list
from .findings import Entries, finding_list, report_command
from .journeys import journey_table
from .layout import (
    badge,
    bar,
    grid,
    hanging,
    label,
    line,
    listing,
    more,
    room,
    rows_taken,
    show,
    span,
    tally,
)
from .streams import stream_table, trace_list

_MOST_LISTED = 3
_LONGEST_LEFTOVER = 135
_LOG_HEIGHT = 48
_FEWEST_FINDING_LINES = 16
_TRAILING_LINES = 5  # where the reports went, and the prompt
_MOST_CHANGES = 5
_MOST_REQUESTS = 3
_LONGEST_TEXT = 120


def print_run(run: Run, console: Console, *, source: str = "", everything: bool = False) -> None:
    """`source` is the run's history id or report file, for the hint on how to see more."""
    screen = console.height if console.is_terminal else _LOG_HEIGHT
    for most in (None,) if everything else range(_MOST_LISTED, 0, -1):
        before, after = _opening(run, console, most), _closing(run, console, source, most)
        # A fuzz result fits a screen as a whole; a load test's table may scroll off above.
        sharing = after + before if run.command == "fuzz" else after
        left = screen - _TRAILING_LINES - sum(rows_taken(console, b) + 1 for b in sharing if b)
        if left >= _FEWEST_FINDING_LINES or not run.findings:
            break
    height = None if everything else max(left, _FEWEST_FINDING_LINES)
    for block in (*before, finding_list(run, console, source, height), *after):
        show(console, block)


def print_finding(run: Run, finding: Finding, console: Console) -> None:
    show(console, Entries(run, console).alone(finding))


def _opening(run: Run, console: Console, most: int | None) -> list[list[Text]]:
    """The blocks above the findings. Lists are cut to `most`; None leaves nothing out."""
    blocks = [_change_list(run, console, everything=not most), _heading(run, console)]
    if run.command == "fuzz":
        blocks.append(_reach(run) + reason_list(run, console, content.UNTESTED, most))
    if run.command != "fuzz" or not most:
        blocks.append(endpoint_table(run, console, not most))
    if run.command != "fuzz":
        statuses = content.WORST_FIRST[:-1]
        blocks.append(reason_list(run, console, statuses, most and _MOST_LISTED))
    return [
        *blocks,
        journey_table(run, console),
        stream_table(run, console),
        access_table(run, console, most and most * 3),
        _rules(run, console),
        _loose_diagnoses(run, console, most),
    ]


def _closing(run: Run, console: Console, source: str, most: int | None) -> list[list[Text]]:
    return [
        _capacity(run, run.capacity, console) if run.capacity else [],
        _notices(run, console, most),
        _verdict(run, console, most and _MOST_LISTED) + (_hints(run, source) if most else []),
    ]


def _heading(run: Run, console: Console) -> list[Text]:
    name = line(span(run.title, "bold"), "  " if run.title else "", run.url)
    facts = span(f"  {run.command}, seed {run.seed}", "dim")
    lines = hanging(console, "", line(name, facts)) + hanging(console, "", content.traffic(run))
    if run.watched and not run.changed:
        lines += hanging(console, "", span(content.changes_in_words(run), "dim"))
    return lines


def _reach(run: Run) -> list[Text]:
    reached, total = content.reach(run), len(run.endpoints)
    share = reached / max(total, 1)
    words = span(f"Reached {reached:,} of {counted(total, 'operation')}", "bold")
    return [line(words, "  ", bar(share, "green"), f"  {percent(100 * share)}")]


def _rules(run: Run, console: Console) -> list[Text]:
    if not run.rules:
        return []
    rows = [
        [
            span(f"{rule.rubric}/{rule.id}"),
            tally(rule.checked),
            tally(rule.checked - rule.passed, "red"),
            span(percent(rule.pass_rate_pct), "red" if rule.passed < rule.checked else "green")
            if rule.checked
            else span("never applied", "yellow"),
        ]
        for rule in run.rules
    ]
    return grid(("Rule", "Checked", "Missed", "Held"), rows, "~>>>", room(console))


def _loose_diagnoses(run: Run, console: Console, most: int | None) -> list[Text]:
    lines = []
    for diagnosis in content.loose_diagnoses(run)[:most]:
        lines += hanging(console, "", line(span(diagnosis.endpoint, "bold"), ": ", diagnosis.cause))
        lines += hanging(console, span("  Fix: ", "dim"), diagnosis.fix)
    return lines


def _capacity(run: Run, capacity: Capacity, console: Console) -> list[Text]:
    rows = [
        [
            span("met", "green") if point.passed else span("missed", "red"),
            span(number(point.rate), "bold" if point.rate == capacity.max_rate else ""),
            span(number(point.achieved_rps)),
            span(number(point.p95_ms)),
            span(percent(point.error_rate_pct)),
            span(percent(point.success_pct)),
        ]
        for point in sorted(capacity.curve, key=lambda point: point.rate)
    ]
    header = ("Thresholds", "Asked/s", "Achieved/s", "p95 ms", "Errors", "Successes")
    lines = [*grid(header, rows, "~>>>>>", room(console)), Text()] if rows else []
    lead = label("Capacity", "bold")
    lines += hanging(console, lead, span(content.capacity_in_words(run), "bold"))
    if limit := content.capacity_limit(capacity):
        lines += hanging(console, " " * lead.cell_len, limit)
    return lines


def _notices(run: Run, console: Console, most: int | None) -> list[Text]:
    llm = [content.llm_in_words(run)] if run.llm else []
    client = [content.client_in_words(run)] if run.client and not most else []
    leftovers = [cut(text, _LONGEST_LEFTOVER) if most else text for text in run.leftovers]
    return [
        *listing(console, label("LLM", "dim"), llm, None),
        *listing(console, label("Client", "dim"), client, None),
        *trace_list(run, console, most),
        *listing(console, label("Left over", "yellow"), leftovers, most),
        *listing(console, label("Unchecked", "yellow"), run.unchecked, most),
        *listing(console, label("Warning", "yellow"), run.warnings, most and most * 2),
        *listing(console, label("Caution", "bold yellow"), content.cautions(run), None),
    ]


def _verdict(run: Run, console: Console, most: int | None) -> list[Text]:
    colour = "yellow" if run.interrupted else "green" if run.passed else "red"
    lines = hanging(console, line(badge(content.verdict(run), colour), " "), content.outcome(run))
    lines += listing(console, "  - ", content.gate_reasons(run), most)
    if run.changed:  # the list is at the top, which may have scrolled away
        lines += hanging(console, "", span(f"{content.changes_in_words(run)}, listed above", "red"))
    if ungated := content.ungated(run):
        lines += hanging(console, "", span(ungated, "yellow"))
    if run.command != "fuzz":
        text = content.limits(run.thresholds)
        if own := sum(result.thresholds is not None for result in run.endpoints):
            text += f"; {own:,} with their own"
        lines += hanging(console, span("Thresholds per endpoint: ", "dim"), span(text, "dim"))
    return lines


def _hints(run: Run, source: str) -> list[Text]:
    more_to_see = run.findings or content.reach(run) < len(run.endpoints) or not run.passed
    if not source or not more_to_see:
        return []
    command = report_command(source)
    hints = [line(span("Everything: ", "dim"), f"{command} --all")]
    for cause in causes_of(run, run.findings)[:1]:
        lead = span("A finding, with its curl command: ", "dim")
        hints.append(line(lead, f"{command} --finding {cause.example.id}"))
    return hints


def _change_list(run: Run, console: Console, *, everything: bool) -> list[Text]:
    if not run.changed:
        return []

    def fit(text: str) -> str:
        return text if everything else cut(text, _LONGEST_TEXT)

    lead = line(badge("CHANGED", "red"), " ")
    lines = hanging(console, lead, span(content.changes_in_words(run), "bold"))
    shown = run.changed if everything else run.changed[:_MOST_CHANGES]
    for change in shown:
        where = span(f"  GET {fit(change.target)}", "dim")
        lines += hanging(console, "  ", line(span(fit(change.what), "bold"), where))
        lines += hanging(console, span("    Before:  ", "dim"), fit(change.before))
        lines += hanging(console, span("    After:   ", "dim"), fit(change.after))
        requests = [fit(request) for request in change.requests]
        causes = some(requests, len(requests) if everything else _MOST_REQUESTS)
        lines += hanging(console, span("    Perhaps: ", "dim"), causes or content.NO_SUSPECT)
    if len(run.changed) > len(shown):
        lines.append(more(2, len(run.changed) - len(shown)))
    return lines
