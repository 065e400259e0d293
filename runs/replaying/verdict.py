"""Whether an answer shows a finding's fault. Its absence is a fix only if the handler answered."""

import re
from collections.abc import Iterator
from typing import Literal

from ...core.capture import is_key
from ...core.case import Inputs
from ...core.exchange import GONE, Exchange, Request
from ...core.recipe import Recipe
from ...core.run import Finding
from ...core.success import failure_name
from ...fuzzer.wire import Unsendable, encode
from ...rules.responses import ResponseRules
from ..checks import KINDS
from ..findings.symptoms import Oracle, crash
from ..resources.dispatcher import Dispatcher
from ..resources.draft import Attempt, UnsentError, counts_as_reached

Outcome = Literal["reproduced", "fixed", "inconclusive"]

_NO_LOGIN = (401, 403)
_BEFORE_THE_HANDLER = (405, 407, 408, 429, 501, 502, 503, 504)
_SIBLINGS = 3


class CannotTellError(Exception):
    """Nothing shows whether the fault is still there. The message says why."""


def turned_away(attempt: Attempt) -> str:
    """What an answer is, if something in front of the handler may have given it."""
    exchange, responses = attempt.exchange, attempt.draft.node.operation.responses
    status = exchange.status
    documented = responses.get(str(status)) or responses.get(f"{status // 100}XX")
    if status in _NO_LOGIN:
        return f"{status}, so the login was refused"
    if status in _BEFORE_THE_HANDLER:
        return str(status)
    if 300 <= status < 400 and not counts_as_reached(attempt):
        return f"{status}, a redirect"
    if _is_page(exchange) and not (documented and any("html" in it for it in documented.content)):
        return f"{status} with an HTML page"
    if attempt.succeeded and not counts_as_reached(attempt):
        return failure_name(status)
    return ""


async def check_refusal_is_earned(dispatcher: Dispatcher, attempt: Attempt) -> None:
    """A refusal is a fix only if a plain request does not get it too, as under a spent quota.

    Under an ID, the steps that made its row have shown as much. Raises CannotTellError.
    """
    node, refusal = attempt.draft.node, attempt.exchange
    if node.path_needs or not 400 <= refusal.status < 500:
        return
    if (plain := dispatcher.known.best_draft(node.endpoint)) is None:
        return
    try:
        other = (await dispatcher.send(plain))[0].exchange
    except UnsentError:
        return
    if other.status == refusal.status and _words(other.text) == _words(refusal.text):
        raise CannotTellError(f"{node.endpoint} gave {other.status}, and so did a plain request")


def _is_page(exchange: Exchange) -> bool:
    labelled = "html" in exchange.headers.get("content-type", "")
    return labelled and not 300 <= exchange.status < 400 and exchange.body.lstrip()[:1] == b"<"


class Verdicts:
    def __init__(
        self, dispatcher: Dispatcher, rules: ResponseRules, finding: Finding, recipe: Recipe
    ):
        self._dispatcher, self._rules = dispatcher, rules
        self._finding, self._recipe = finding, recipe

    async def judge(self, attempt: Attempt, *, documented: bool) -> tuple[Outcome, str]:
        """Of the finding's own request. Raises CannotTellError."""
        exchange, status = attempt.exchange, attempt.exchange.status
        detail = f"it gave {status or exchange.detail}"
        shows, away = self._shows(attempt, documented), turned_away(attempt)
        if shows and (not away or status == 500 or self._as_before(exchange)):
            return "reproduced", detail
        # A request with no login is meant to be turned away.
        is_stopped = self._recipe.anonymous and (status in _NO_LOGIN or 300 <= status < 400)
        was_served = exchange.ok and self._as_before(exchange)
        if away and not is_stopped and not was_served:
            raise CannotTellError(f"it gave {away}")
        if shows is None:
            needs = "--rules" if self._finding.kind == "rule" else "--spec"
            raise CannotTellError(f"give {needs} to check the answer")
        if crash(exchange, Inputs()):
            raise CannotTellError(detail)
        if status in GONE:
            detail += f", and {await self._control(attempt)}"
        elif status >= 400 and not is_stopped and await self._is_as_for_no_route(attempt):
            raise CannotTellError(f"it gave {status}, and so does a route that does not exist")
        elif documented and not is_stopped:
            await check_refusal_is_earned(self._dispatcher, attempt)
        return "fixed", detail

    def _as_before(self, exchange: Exchange) -> bool:
        """Whether the finding's own answer had this status, and was a page or a redirect alike."""
        was = self._finding.response
        if was is None or was.status != exchange.status:
            return False
        if "location" in was.headers and 300 <= was.status < 400:
            places = (was.headers["location"], exchange.headers.get("location", ""))
            return _words(places[0]) == _words(places[1])
        return not _is_page(exchange) or "html" in was.headers.get("content-type", "")

    def _shows(self, attempt: Attempt, documented: bool) -> bool | None:
        """None where the document or the rules that could say are not at hand."""
        finding, recipe = self._finding, self._recipe
        if finding.kind not in KINDS:
            raise CannotTellError("this version of Rubric does not know that kind of finding")
        if KINDS[finding.kind].needs_load:
            raise CannotTellError("only a load shows it: use `rubric run --duration`")
        if shows := KINDS[finding.kind].shows:
            return shows(attempt)
        if finding.kind == "rule":
            rules = self._rules.for_endpoint(finding.endpoint)
            if not rules:
                return None
            return recipe.detail in rules.failures(attempt.exchange, finding.tier, recipe.params)
        symptoms = Oracle(self._dispatcher.graph.api).symptoms(attempt)
        return any(symptom.kind == finding.kind for symptom in symptoms) if documented else None

    async def _control(self, attempt: Attempt) -> str:
        """Why a 404 is the handler's word for a missing row. Raises CannotTellError otherwise."""
        status, recipe = attempt.exchange.status, self._recipe
        was = self._finding.response.status if self._finding.response else 0
        deleted = any(pick.resource.gone for pick in attempt.binding.picks.values())
        had_a_row = recipe.steps[-1].names_existing or 200 <= was < 300
        if had_a_row and not deleted and not recipe.anonymous:
            raise CannotTellError(f"it gave {status}: its route, or the row it names, is not there")
        if recipe.anonymous or deleted or self._may_miss_a_row(attempt):
            if recipe.steps[:-1]:
                return "the steps before it worked"
            for endpoint, request in self._siblings(attempt):
                exchange = await self._dispatcher.client.send(request, endpoint)
                if exchange.status == 200 and not _is_page(exchange):
                    return f"{endpoint} works"
            if not await self._is_as_for_no_route(attempt):
                return "not as for an unknown route"
        raise CannotTellError(f"it gave {status}, and nothing shows that its route is there")

    def _may_miss_a_row(self, attempt: Attempt) -> bool:
        """Whether it names anything but rows that were just made."""
        node, binding = attempt.draft.node, attempt.binding
        is_id = self._dispatcher.guard.references.is_id
        for spot, value in binding.inputs.walk():
            pick = binding.picks.get(spot)
            names_one = spot in attempt.draft.refs or is_id(node, binding.inputs, spot)
            can_be_key = is_key(value) or spot[0] == "path"
            if names_one and can_be_key and not pick and spot not in binding.inherited:
                return True
        return False

    def _siblings(self, attempt: Attempt) -> Iterator[tuple[str, Request]]:
        """Reads with no ID, on the way to its path."""
        dispatcher, path = self._dispatcher, attempt.draft.node.operation.path
        reads = [
            node
            for node in dispatcher.known.nodes(dispatcher.graph.nodes)
            if node.operation.method == "GET"
            and "{" not in node.operation.path
            and node.operation.path.strip("/")
            and f"{path}/".startswith(f"{node.operation.path.rstrip('/')}/")
        ]
        for node in reads[:_SIBLINGS]:
            if draft := dispatcher.known.best_draft(node.endpoint):
                try:
                    yield node.endpoint, encode(node.operation, draft.inputs)
                except Unsendable:
                    continue

    async def _is_as_for_no_route(self, attempt: Attempt) -> bool:
        """Whether a gateway or a router may have given this refusal, and not the handler."""
        exchange, token = attempt.exchange, self._dispatcher.serials.token()
        above = attempt.draft.node.operation.base_path
        request = Request("GET", f"{above}/{token}/{token}", exchange.request.headers[:1])
        other = await self._dispatcher.client.send(request, "")
        # An answer may quote its request.
        quoted = _words(f"{exchange.request.method} {exchange.request.target} GET {request.target}")
        said = [_words(answer.text) - quoted for answer in (exchange, other)]
        quoted_values = _words(" ".join(map(str, attempt.binding.inputs.path.values())))
        if exchange.status in GONE and other.status not in GONE:
            return True  # so there is nothing to tell it from
        is_alike = exchange.status in GONE or other.status == exchange.status
        return is_alike and not said[0] - said[1] - quoted_values


def _words(text: str) -> set[str]:
    """Without times and request IDs."""
    return {word for word in re.findall(r"[\w-]+", text.lower()) if word.isalpha()}
