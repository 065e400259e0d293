"""Findings on one screen: errors first and by cause, in as much detail as fits."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from ...core.faults import count_causes
from ...core.run import Finding, Run, SeenResponse, SentRequest
from ...core.text import counted, plain, some
from .. import content
from ..causes import Cause, causes_of, foremost, grouped_causes, heading
from .layout import COLOURS, GAP, clipped, hanging, line, room, rows_taken, shortened, span

_FEWEST_ERRORS = 8
_MOST_WARNINGS = 3
_INDENT = " " * 8
_LONGEST_CURL = 900
_LONGEST_UNSAVED_CURL = 3000  # the screen is then its only copy


def report_command(source: str) -> str:
    return f"rubric report {shlex.quote(source)}"


@dataclass(frozen=True)
class Entries:
    """One cause, from a line to everything that is known of it."""

    run: Run
    console: Console
    source: str = ""  # the run's history id or report file; empty when it was not saved

    def one_line(self, cause: Cause) -> Text:
        finding = cause.example
        title, joint = content.title_of(finding), ": "
        if finding.kind == "server_error" and finding.response and finding.cause:
            title, joint = str(finding.response.status), " "  # the cause says more than the phrase
        what = line(_id(finding), span(title, _colour(finding)), _after(joint, cause.why))
        endpoint = finding.endpoint
        others = f" +{cause.elsewhere:,}" if cause.elsewhere else ""
        if width := room(self.console):
            left = max(width - what.cell_len - GAP, width // 3)
            endpoint = shortened(endpoint, left - len(others))
            clipped(what, width - GAP - span(endpoint + others).cell_len)
        return line(what, " " * GAP, span(endpoint, "bold"), others)

    def brief(self, cause: Cause) -> list[Text]:
        finding = cause.example
        title = span(content.title_of(finding), _colour(finding))
        times = span(f"  ×{cause.times:,}" if cause.times > 1 else "", "dim")
        where = line(span(finding.endpoint, "bold"), cause.and_more, times)
        return [
            *hanging(self.console, _id(finding), line(title, _after(": ", cause.why))),
            *hanging(self.console, _INDENT, where),
        ]

    def whole(self, cause: Cause) -> list[Text]:
        return [*self.brief(cause), *self._advice(cause.example), *self._curl(cause.example)]

    def others(self, cause: Cause) -> list[Text]:
        lines = []
        for finding in cause.others:
            own = finding.cause if finding.cause != cause.example.cause else ""
            text = line(finding.endpoint, span(_after("  ", own), "dim"))
            lines += hanging(self.console, line(_INDENT, _id(finding)), text)
        return lines

    def alone(self, finding: Finding) -> list[Text]:
        """With its request and response. The command comes last, and is never cut."""
        facts = [finding.severity, finding.kind, finding.tier]
        if finding.accepted:
            facts.append("accepted")
        lines = [
            *self.brief(Cause(finding, [])),
            line(_INDENT, span(" · ".join(filter(None, facts)), "dim")),
            *self._advice(finding),
        ]
        shared = next(c for c in causes_of(self.run, self.run.findings) if finding in c.findings)
        if others := [other for other in shared.findings if other is not finding]:
            lines += [Text(), span("The same cause", "bold"), *self.others(Cause(finding, others))]
        for part in finding.evidence:
            lines += [Text(), span(part.caption, "bold"), *_request(part.request)]
            lines += [span("│", "dim"), *_response(part.response)]
        if finding.request and not finding.evidence:
            lines += [Text(), span("Request", "bold"), *_request(finding.request)]
        if finding.response and not finding.evidence:
            lines += [Text(), span("Response", "bold"), *_response(finding.response)]
        if not finding.curl:
            return lines
        lines += [Text(), span("Reproduce", "bold")]
        if needs := content.needs_of(self.run, finding):
            lines += hanging(self.console, "", span(needs, "dim"))
        return [*lines, Text(plain(finding.curl, lines=True))]

    def _advice(self, finding: Finding) -> list[Text]:
        if not (diagnosis := content.diagnosis_of(self.run, finding)):
            return []
        said = {"Fix": diagnosis.fix}
        if diagnosis.source == "llm":
            said = {"Cause (LLM)": diagnosis.cause, "Fix (LLM)": diagnosis.fix}
        blocks = (self._labelled(label, words) for label, words in said.items() if words)
        return [text for block in blocks for text in block]

    def _curl(self, finding: Finding) -> list[Text]:
        if len(finding.curl) <= (_LONGEST_CURL if self.source else _LONGEST_UNSAVED_CURL):
            command = Text(plain(finding.curl, lines=True), "cyan")
            return [line(_INDENT, command)] if command else []
        if not self.source:
            return self._labelled("curl", "too long to show; --save or --html FILE keeps it")
        shown = f"{report_command(self.source)} --finding {shlex.quote(finding.id)} --curl"
        return [line(_INDENT, span("Its long curl command: ", "dim"), span(shown, "cyan"))]

    def _labelled(self, label: str, words: str) -> list[Text]:
        return hanging(self.console, _INDENT, line(span(f"{label}: ", "dim"), words))


def finding_list(run: Run, console: Console, source: str, height: int | None) -> list[Text]:
    """Within about `height` lines, or all there is to say when that is None."""
    groups, entries = grouped_causes(run), Entries(run, console, source)
    if height is None:
        return _join(
            *(
                _section(name, causes, [entries.whole(c) + entries.others(c) for c in causes])
                for name, causes in groups.items()
            )
        )
    rest = _join(
        _warnings(groups.get("warning", []), entries, console),
        [text for name in ("note", "accepted") for text in _tally(name, groups.get(name), console)],
    )
    left = height - rows_taken(console, rest) - bool(rest) - 1
    errors = groups.get("error", [])
    return _join(_section("error", errors, _errors(errors, entries, console, left)), rest)


def _errors(causes: list[Cause], entries: Entries, console: Console, left: int) -> list[list[Text]]:
    """Each in brief, and from the top in full while there is room; too many get a line each."""
    blocks = [entries.brief(cause) for cause in causes]
    if (spare := left - sum(rows_taken(console, block) for block in blocks)) >= 0:
        for index, cause in enumerate(causes):
            whole = entries.whole(cause)
            spare -= rows_taken(console, whole) - rows_taken(console, blocks[index])
            if spare < 0:
                break
            blocks[index] = whole
        return blocks
    most = max(left, _FEWEST_ERRORS)
    shown = causes if len(causes) <= most else foremost(causes, most - 1)
    lines = [entries.one_line(cause) for cause in shown]
    if hidden := len(causes) - len(shown):
        lines.append(span(f"{_INDENT}… and {counted(hidden, 'more cause')}", "dim"))
    return [lines]


def _warnings(causes: list[Cause], entries: Entries, console: Console) -> list[Text]:
    if len(causes) <= _MOST_WARNINGS:
        return _section("warning", causes, [entries.brief(cause) for cause in causes])
    lines = []
    for kind, found in _kinds(causes).items():
        names = sorted({finding.endpoint for finding in found}, key=lambda name: (len(name), name))
        lead = line(span(f"{count_causes(found):>6,}  ", "dim"), span(kind, "yellow"), "  ")
        options = [some(names, most) for most in (3, 2, 1)]
        fitting = (text for text in options if lead.cell_len + len(text) <= console.width)
        lines.append(clipped(line(lead, next(fitting, options[-1])), room(console)))
    return _section("warning", causes, [lines])


def _tally(group: str, causes: list[Cause] | None, console: Console) -> list[Text]:
    if not causes:
        return []
    size = span(heading(group, causes), f"bold {COLOURS[group]}")
    kinds = Counter(cause.example.kind for cause in causes)
    words = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    return hanging(console, line(size, "  "), span(words, "dim"))


def _kinds(causes: list[Cause]) -> dict[str, list[Finding]]:
    kinds: dict[str, list[Finding]] = defaultdict(list)
    for cause in causes:
        kinds[cause.example.kind] += cause.findings
    return kinds


def _section(group: str, causes: list[Cause], blocks: list[list[Text]]) -> list[Text]:
    if not causes:
        return []
    title = span(heading(group, causes), f"bold {COLOURS[group]}")
    return [title, *(text for block in blocks for text in block)]


def _join(*blocks: list[Text]) -> list[Text]:
    return [text for block in blocks if block for text in (Text(), *block)][1:]


def _id(finding: Finding) -> Text:
    return span(f"{finding.id:<6}  ", "dim")


def _colour(finding: Finding) -> str:
    return COLOURS[content.group_of(finding)]


def _after(joint: str, text: str) -> str:
    return joint + text if text else ""


def _request(request: SentRequest) -> list[Text]:
    return _message(f"{request.method} {request.target}", request.headers, request.body)


def _response(response: SeenResponse) -> list[Text]:
    return _message(str(response.status or "No answer"), response.headers, response.body)


def _message(start: str, headers: Mapping[str, str], body: str | None) -> list[Text]:
    rows = [span(start), *(span(f"{name}: {value}", "dim") for name, value in headers.items())]
    if body:
        rows += [Text(), *map(Text, plain(body, lines=True).split("\n"))]
    return [line(span("│ ", "dim"), row) for row in rows]
