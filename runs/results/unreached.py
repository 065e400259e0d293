"""Why an operation stayed unreached: the furthest refusal, what is at fault, and what to set."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.case import Spot, spot_name
from ...core.exchange import Exchange
from ...core.success import failure_name, failures_in_words, redirect_target
from ...core.tally import EndpointTally
from ...core.text import cut
from ...fuzzer.hints import complaints
from ..context import RunContext
from ..ledger.tasks import PATIENCE
from ..resources.draft import Attempt

_LONGEST_QUOTE, _MOST_COMPLAINTS = 200, 3
_MOST_STATES = 6
_STATE_STATUSES = (409, 412, 423, 424, 425, 428)
_SPEAKS_OF_STATE = re.compile(r"(?i)\b(state|status|not yet|already|first|transition|no longer)\b")
_FILL_IN = '"..."'


@dataclass(frozen=True)
class Unreached:
    reason: str
    settings: str = ""


def why_unreached(context: RunContext, endpoint: str, counts: EndpointTally) -> Unreached:
    closest = context.known.closest.get(endpoint)
    if task := context.dispatcher.tasks.failing.get(endpoint):
        said = cut(context.redactor.secrets(quote_of(task)), _LONGEST_QUOTE)
        why = "the server or a value is at fault: see its log, or pin values in rubric.toml"
        return Unreached(f"it answered 202, but each task failed ({said}); {why}")
    if counts.valid_ok:
        return Unreached(f"it failed in set-up, and then {failures_in_words(counts.unsuccessful)}")
    if closest is None:
        return Unreached("set-up ended before a request that works was found")
    exchange = closest.exchange
    if exchange.failure:
        return Unreached(f"it gave no answer ({exchange.detail})")
    fault = _fault(context, closest)
    if exchange.ok:
        got = failure_name(exchange.status, redirect_target(exchange))
    else:
        said = cut(context.redactor.secrets(quote_of(exchange)), _LONGEST_QUOTE)
        got = f"{exchange.status} ({said})" if said else str(exchange.status)
    return Unreached(f"it answered {got}; {fault.reason}", fault.settings)


def quote_of(exchange: Exchange) -> str:
    """Sentences say more than codes do, and those about a field the most."""
    found = complaints(exchange)
    found = [complaint for complaint in found if " " in complaint.message] or found
    said = (f"{'.'.join(map(str, it.field))} {it.message}".strip() for it in found)
    return ", ".join(list(dict.fromkeys(said))[:_MOST_COMPLAINTS])


def _fault(context: RunContext, attempt: Attempt) -> Unreached:
    status, endpoint = attempt.exchange.status, attempt.draft.node.endpoint
    pattern = "^" + re.escape(endpoint).replace("\\ ", " ") + "$"
    left_out = f"exclude = [{json.dumps(pattern)}]"
    login = 'username = "${API_USERNAME}"\npassword = "${API_PASSWORD}"'
    if attempt.succeeded:
        check = "check that the URL is the API's, that the API is up, and whether it needs a login"
        return Unreached(f"the login or the URL is at fault: {check}")
    if attempt.exchange.ok:
        give = "give a login or the API's own URL, or declare the redirect in the document"
        return Unreached(f"the login or the document is at fault: {give}", login)
    if status == 429:
        return Unreached("lift the rate limit for this test", left_out)
    if task := _fruitless_task(context, attempt):
        return Unreached(f"a state is at fault: the task of {task}, so there is no row for it")
    if status != 401 and (lacking := _lacking_id(context, attempt)):
        return lacking
    if state := _wrong_state(context, attempt):
        return Unreached(f"a state is at fault: {state}", left_out)
    if status in (401, 403):
        give = "give a login with --username and --password, RUBRIC_AUTH_TOKEN or -H"
        if context.connection.login.present:
            give = "use a login with the right to call it"
        return Unreached(f"the login is at fault: {give}", login)
    has_no_inputs = next(attempt.binding.inputs.walk(), None) is None
    if status >= 500 or status in (405, 415) or has_no_inputs:
        check = "check that the server supports it, or leave it out with --exclude"
        blamed = "the server" if status >= 500 and status != 501 else "the document"
        return Unreached(f"{blamed} is at fault: {check}", left_out)
    return _wrong_value(context, attempt)


def _fruitless_task(context: RunContext, attempt: Attempt) -> str:
    """The create that should have given it a row, and what became of its task."""
    tasks = context.dispatcher.tasks
    makers = {name for need in attempt.draft.refs.values() for name in context.graph.sources(need)}
    if endless := makers & tasks.endless:
        return f"{min(endless)} did not end within {PATIENCE:g} s"
    return f"{min(failing)} failed" if (failing := makers & tasks.failing.keys()) else ""


def _lacking_id(context: RunContext, attempt: Attempt) -> Unreached | None:
    draft = attempt.draft
    spots = [
        spot for spot in _unbound(attempt) if spot[0] == "path" or attempt.exchange.status != 403
    ]
    for spot in spots[:1]:
        makers = [
            it for it in context.graph.sources(draft.refs[spot]) if context.graph.nodes[it].makes
        ]
        if draft.node.writes and spot[0] == "path" and not context.options.allow_destructive:
            first = (
                f"; reach {makers[0]} first"
                if makers and makers[0] not in context.known.reached
                else ""
            )
            return Unreached(
                f"a value is at fault: the run could not create its own resource for"
                f" {spot_name(spot)}, and it changes no other without --allow-destructive{first}"
            )
        why = f"nothing gave a value for {spot_name(spot)}"
        if refusal := _not_named(context, attempt, spot):
            why = f"{spot_name(spot)} names no existing row, as {refusal}"
        return _pin(attempt, f"{why}, so pin one in rubric.toml", [spot])
    return None


def _wrong_state(context: RunContext, attempt: Attempt) -> str:
    """For a refusal of a row of the run's own that blames none of the inputs."""
    status, endpoint = attempt.exchange.status, attempt.draft.node.endpoint
    rows = [pick.resource for pick in attempt.binding.picks.values() if pick.resource.own]
    in_words = status in (400, 403, 405, 422) and _SPEAKS_OF_STATE.search(
        quote_of(attempt.exchange)
    )
    blamed = [s for s in context.explorer.searches[endpoint].blamed if s not in attempt.draft.refs]
    if not rows or not (status in _STATE_STATUSES or (in_words and not blamed)):
        return ""
    noun = " ".join(context.dispatcher.inventory.noun(rows[0].kind)) or "resource"
    states = context.known.states.get(rows[0].kind, [])[1:]
    tried = dict.fromkeys(state.shown or str(state) for state in states)
    if not tried:
        return f"it refuses a new {noun}, and no request was seen to lead to another state"
    others = ", ".join(list(tried)[:_MOST_STATES])
    return f"it refuses a new {noun}, and each state that the run could bring one to ({others})"


def _wrong_value(context: RunContext, attempt: Attempt) -> Unreached:
    draft, search = attempt.draft, context.explorer.searches[attempt.draft.node.endpoint]
    for spot in draft.uniques if attempt.exchange.status == 404 and not draft.node.makes else ():
        if context.dispatcher.guard.references.is_id(draft.node, draft.inputs, spot):
            why = f"{spot_name(spot)} got a made-up ID, to harm nothing"
            return _pin(attempt, f"{why}, so pin one in rubric.toml", [spot])
    sent = [s for s, v in attempt.binding.inputs.walk() if not isinstance(v, dict | list)]
    free = [spot for spot in sent if spot not in attempt.binding.picks]
    advice = "pin values that work in rubric.toml"
    if search.objection:
        advice = f"other requests were not safe to send, as {search.objection}, so {advice}"
    return _pin(attempt, advice, search.blamed or free or sent)


def _pin(attempt: Attempt, advice: str, spots: Sequence[Spot]) -> Unreached:
    node = attempt.draft.node
    declared = {(it.location, it.name) for it in node.operation.parameters}
    lines = []
    for spot in spots[:_MOST_STATES]:
        if spot[0] == "body":
            lines.append(_body_line(spot))
        elif spot[:2] in declared:
            lines.append(f"params.{_key(spot[1])} = {_FILL_IN}")
    table = [f"[endpoints.{json.dumps(node.endpoint)}]"] if lines else []
    by_key = {line.partition(" = ")[0]: line for line in lines}
    return Unreached(f"a value is at fault: {advice}", "\n".join([*table, *by_key.values()]))


def _body_line(spot: Spot) -> str:
    """`body.owner.name = "..."`. A list is pinned whole."""
    split = next((n for n, key in enumerate(spot) if isinstance(key, int)), len(spot))
    value = _FILL_IN
    for key in reversed(spot[split:]):
        value = f"[{value}]" if isinstance(key, int) else f"{{ {_key(key)} = {value} }}"
    return f"{'.'.join(map(_key, spot[:split]))} = {value}"


def _key(name: str | int) -> str:
    return str(name) if re.fullmatch(r"[\w-]+", str(name), re.ASCII) else json.dumps(name)


def _unbound(attempt: Attempt) -> list[Spot]:
    """The innermost path ID comes first: a child is bound with its parents, or none of them is."""
    spots, path = attempt.unbound(), attempt.draft.node.operation.path
    return sorted(spots, key=lambda spot: -path.find(f"{{{spot[1]}}}") if spot[0] == "path" else 1)


def _not_named(context: RunContext, attempt: Attempt, spot: Spot) -> str:
    """Why the guard kept the existing rows out of a write."""
    dispatcher, draft = context.dispatcher, attempt.draft
    rows = [row for kind in draft.refs[spot].kinds for row in dispatcher.inventory.usable(kind)]
    if not rows or dispatcher.guard.may_refer(draft, spot, rows[0]):
        return ""
    return dispatcher.guard.references.refusal(draft, spot, rows[0], [])
