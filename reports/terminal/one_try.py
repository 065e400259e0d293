"""What `rubric try` sent, and what came of it."""

from rich.console import Console
from rich.text import Text

from ...core.run import SeenResponse, SentRequest
from ...core.shown_try import ShownStep, ShownTry
from ...core.text import millis
from .layout import badge, grid, hanging, label, line, listing, room, show, span

_INDENT = "   "


def print_try(tried: ShownTry, console: Console) -> None:
    for number, step in enumerate(tried.steps, 1):
        show(console, _step(number, step, console))
    others = [", ".join(tried.others)] if tried.others else []
    show(
        console,
        [
            *listing(console, label("Refused", "yellow"), tried.refusals, None),
            *listing(console, label("Also sent", "dim"), others, None),
            *listing(console, label("Clean-up", "dim"), tried.clean_up, None),
            *listing(console, label("Warning", "yellow"), tried.warnings, None),
        ],
    )
    last = tried.steps[-1].response if tried.steps else SeenResponse(status=0)
    word, colour = ("OK", "green") if tried.is_fine else ("FAILED", "red")
    word, colour = ("DRY RUN", "cyan") if last is None else (word, colour)
    text = line(span(tried.endpoint, "bold"), f": {tried.verdict}")
    settings = [span(_INDENT + it, "dim") for it in tried.settings.splitlines()]
    show(console, hanging(console, line(badge(word, colour), " "), text) + settings)


def _step(number: int, step: ShownStep, console: Console) -> list[Text]:
    request, response = step.request, step.response
    who = span(f"  as {step.user}" if step.user else "", "dim")
    lines = [line(span(f"{number}. {step.endpoint}", "bold"), who)]
    lines += _message(">", span(f"{request.method} {request.target}"), request)
    if step.origins:
        rows = [[span(_INDENT + place, "cyan"), span(text, "dim")] for place, text in step.origins]
        lines += grid((), rows, "<~", room(console))
    if response is None:
        return [*lines, span(f"{_INDENT}not sent", "dim")]
    status = span(
        str(response.status or "no answer"), "green" if 0 < response.status < 400 else "red"
    )
    return lines + _message(
        "<", line(status, span(f"  {millis(step.latency_ms)}", "dim")), response
    )


def _message(sign: str, first: Text, part: SentRequest | SeenResponse) -> list[Text]:
    headers = [span(f"{name}: {text}", "dim") for name, text in part.headers.items()]
    body = map(span, (part.body or "").splitlines())
    return [line(span(f"{_INDENT}{sign} ", "dim"), text) for text in (first, *headers, *body)]
