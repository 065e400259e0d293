"""One cause in the terminal, from a line to everything that is known of it."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from rich.console import Console
from rich.text import Text

from ...core.run import Finding, Run
from ...core.text import plain
from .. import content
from ..causes import Cause, causes_of
from .layout import COLOURS, GAP, clipped, hanging, line, room, shortened, span

INDENT = " " * 8
_LONGEST_CURL = 900
_LONGEST_UNSAVED_CURL = 3000  # the screen is then its only copy


def report_command(source: str) -> str:
    return f"rubric report {shlex.quote(source)}"


@dataclass(frozen=True)
class Entries:
    run: Run
    console: Console
    source: str = ""  # the run's history id or report file; empty when it was not saved

    def one_line(self, cause: Cause) -> Text:
        finding = cause.example
        title, joint = content.title_of(finding), ": "
        if finding.kind == "server_error" and finding.response and finding.cause:
            title, joint = str(finding.response.status), " "  # the cause says more than the phrase
        what = line(_id(finding), span(title, _colour(finding)), _after(joint, cause.why))
        endpoint, others = finding.endpoint, f" +{cause.elsewhere:,}" * bool(cause.elsewhere)
        if width := room(self.console):
            left = max(width - what.cell_len - GAP, width // 3)
            endpoint = shortened(endpoint, left - len(others))
            clipped(what, width - GAP - span(endpoint + others).cell_len)
        return line(what, " " * GAP, span(endpoint, "bold"), others)

    def brief(self, cause: Cause) -> list[Text]:
        finding = cause.example
        title = span(content.title_of(finding), _colour(finding))
        times = span(f"  ×{cause.times:,}" * (cause.times > 1), "dim")
        where = line(span(finding.endpoint, "bold"), cause.and_more, times)
        return [
            *hanging(self.console, _id(finding), line(title, _after(": ", cause.why))),
            *hanging(self.console, INDENT, where),
        ]

    def whole(self, cause: Cause) -> list[Text]:
        return [*self.brief(cause), *self._advice(cause.example), *self._curl(cause.example)]

    def others(self, cause: Cause) -> list[Text]:
        lines = []
        for finding in cause.others:
            own = finding.cause if finding.cause != cause.example.cause else ""
            text = line(finding.endpoint, span(_after("  ", own), "dim"))
            lines += hanging(self.console, line(INDENT, _id(finding)), text)
        return lines

    def alone(self, finding: Finding) -> list[Text]:
        """With its request and response. The command comes last, and is never cut."""
        facts = [finding.severity, finding.kind, finding.tier, "accepted" * finding.accepted]
        lines = [
            *self.brief(Cause(finding, [])),
            line(INDENT, span(" · ".join(filter(None, facts)), "dim")),
            *self._advice(finding),
        ]
        shared = next(c for c in causes_of(self.run, self.run.findings) if finding in c.findings)
        if others := [other for other in shared.findings if other is not finding]:
            lines += [Text(), span("The same cause", "bold"), *self.others(Cause(finding, others))]
        if request := finding.request:
            start = f"{request.method} {request.target}"
            lines += _message("Request", start, request.headers, request.body)
        if response := finding.response:
            start = str(response.status or "No answer")
            lines += _message("Response", start, response.headers, response.body)
        return [*lines, Text(), span("Reproduce", "bold"), Text(plain(finding.curl, lines=True))]

    def _advice(self, finding: Finding) -> list[Text]:
        if not (diagnosis := content.diagnosis_of(self.run, finding)):
            return []
        source = " (LLM)" * (diagnosis.source == "llm")
        said = {"Cause": diagnosis.cause} if source else {}
        return [
            text
            for label, words in (said | {"Fix": diagnosis.fix}).items()
            if words
            for text in self._labelled(f"{label}{source}", words)
        ]

    def _curl(self, finding: Finding) -> list[Text]:
        if len(finding.curl) <= (_LONGEST_CURL if self.source else _LONGEST_UNSAVED_CURL):
            command = Text(plain(finding.curl, lines=True), "cyan")
            return [line(INDENT, command)] if command else []
        if not self.source:
            return self._labelled("curl", "too long to show; --save or --html FILE keeps it")
        shown = f"{report_command(self.source)} --finding {shlex.quote(finding.id)} --curl"
        return [line(INDENT, span("Its long curl command: ", "dim"), span(shown, "cyan"))]

    def _labelled(self, label: str, words: str) -> list[Text]:
        return hanging(self.console, INDENT, line(span(f"{label}: ", "dim"), words))


def _id(finding: Finding) -> Text:
    return span(f"{finding.id:<6}  ", "dim")


def _colour(finding: Finding) -> str:
    return COLOURS[content.group_of(finding)]


def _after(joint: str, text: str) -> str:
    return joint + text if text else ""


def _message(title: str, start: str, headers: Mapping[str, str], body: str | None) -> list[Text]:
    rows = [span(start), *(span(f"{name}: {value}", "dim") for name, value in headers.items())]
    if body:
        rows += [Text(), *map(Text, plain(body, lines=True).split("\n"))]
    return [Text(), span(title, "bold"), *(line(span("│ ", "dim"), row) for row in rows)]
