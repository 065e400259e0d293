"""The table of endpoints, and why some did not pass."""

from rich.console import Console
from rich.text import Text

from ...core.run import EndpointResult, Run, Status
from ...core.text import NOTHING, number, percent, some
from .. import content
from .layout import COLOURS, GAP, LOG_WIDTH, grid, hanging, label, line, more, room, span, tally

MOST_ROWS = 30
_ALWAYS = ("Status", "Endpoint", "Reqs", "p50 ms", "p95 ms", "p99 ms", "Errors")
_ORDER = (*_ALWAYS[:3], "RPS", *_ALWAYS[3:6], "Max ms", "2xx", "3xx", "4xx", "5xx", "Errors")
# Added in turn while they fit. 4xx is first: a fast endpoint that refuses everything looks healthy.
_IF_ROOM = (("4xx",), ("2xx", "5xx"), ("RPS",), ("Max ms",), ("3xx",))


def endpoint_table(run: Run, console: Console, everything: bool) -> list[Text]:
    results = content.worst_first(run)
    if not everything and console.is_terminal and len(results) > MOST_ROWS:
        results = [result for result in results if result.requests][:MOST_ROWS]
    if not results:
        return []
    rows = [_cells(result, run) for result in results]
    titles = _columns(rows, room(console) or LOG_WIDTH)
    align = "<~" + ">" * (len(titles) - 2)
    lines = grid(titles, [[row[title] for title in titles] for row in rows], align, room(console))
    if hidden := len(run.endpoints) - len(results):
        lines.append(span(f"… and {hidden:,} more; the worst and slowest are above", "dim"))
    if content.any_thin(results):
        lines += hanging(console, span("* ", "dim"), span(content.LOW_SAMPLE, "dim"))
    return lines


def _columns(rows: list[dict[str, Text]], width: int) -> list[str]:
    needs = {t: max(len(t), *(row[t].cell_len for row in rows)) + GAP for t in _ORDER}
    chosen = set(_ALWAYS)
    for extra in _IF_ROOM:
        if extra == ("3xx",) and all(row["3xx"].plain in ("0", NOTHING) for row in rows):
            continue
        if sum(needs[title] for title in (*chosen, *extra)) - GAP > width:
            break
        chosen.update(extra)
    return [title for title in _ORDER if title in chosen]


def _cells(result: EndpointResult, run: Run) -> dict[str, Text]:
    limits = result.thresholds or run.thresholds
    slow = (result.p95_ms or 0) > limits.p95_ms
    failing = result.error_rate_pct > limits.error_rate_pct
    figures = {
        "Reqs": tally(result.requests),
        "RPS": span(number(result.rps)),
        "p50 ms": span(number(result.p50_ms)),
        "p95 ms": line(
            span("*" if content.thin(result) else "", "dim"),
            span(number(result.p95_ms), "bold yellow" if slow else ""),
        ),
        "p99 ms": span(number(result.p99_ms)),
        "Max ms": span(number(result.max_ms)),
        "2xx": tally(result.status_2xx),
        "3xx": tally(result.status_3xx),
        "4xx": tally(result.status_4xx, "yellow"),
        "5xx": tally(result.status_5xx, "red"),
        "Errors": span(
            percent(result.error_rate_pct),
            "bold red" if failing else "" if result.error_rate_pct else "dim",
        ),
    }
    if not result.requests:
        figures = dict.fromkeys(figures, span(NOTHING, "dim"))
    status = span(result.status, COLOURS[result.status])
    return {"Status": status, "Endpoint": span(result.endpoint), **figures}


def reason_list(
    run: Run, console: Console, statuses: tuple[Status, ...], most: int | None
) -> list[Text]:
    """Each reason once, with its endpoints; at most `most` reasons for a status."""
    lines, shown = [], set()
    for status in statuses:
        reasons = content.reasons(run, (status,))
        lead = label(status, COLOURS[status])
        for reason in reasons[:most]:
            names = some(reason.endpoints, 2 if most else len(reason.endpoints))
            text = line(span(names, "bold"), f": {reason.text}" if reason.text else "")
            lines += hanging(console, lead, text)
            if command := content.next_step(run, reason):
                lines.append(line(" " * lead.cell_len, span("Next: ", "dim"), command))
            if reason.settings not in shown:
                shown.add(reason.settings)
                indent = " " * (lead.cell_len + 2)
                lines += [span(indent + it, "dim") for it in reason.settings.splitlines()]
        if rest := sum(len(reason.endpoints) for reason in reasons[most or len(reasons) :]):
            lines.append(more(lead.cell_len, rest))
    return lines
