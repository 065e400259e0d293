"""`rubric replay`: rebuild a finding's parent resources, and send its request again."""

import contextlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..core.capture import Capture
from ..core.case import ABSENT, Inputs
from ..core.errors import DocumentError, UsageError
from ..core.exchange import Exchange, Request
from ..core.operation import Api, Json
from ..core.options import Options
from ..core.progress import Progress, Stop, Watcher
from ..core.recipe import Recipe, RecipeStep
from ..core.redaction import MASK
from ..core.run import Finding, Run
from ..rules.responses import ResponseRules
from .connection import connect
from .discover import find_api
from .discover.address import parse_address
from .findings.oracle import Oracle, crash, leak
from .reach.courier import Courier, HaltError
from .rule_results import load_rules

Outcome = Literal["reproduced", "fixed", "inconclusive"]
_SUCCESS_IS_THE_FAULT = ("auth_ignored", "use_after_delete", "accepted_invalid")
_TRIES_AT_ONCE = 5  # a race does not come every time


@dataclass(frozen=True)
class Replayed:
    finding: Finding
    outcome: Outcome
    detail: str


class _SetUpError(Exception):
    """A step before the finding's own request did not work."""


async def replay(
    run: Run, finding_id: str | None, options: Options, watcher: Watcher, stop: Stop
) -> list[Replayed]:
    chosen = _chosen(run, finding_id)
    rules = ResponseRules(load_rules(options, ())[0])
    api = await _document(run, options)
    results: list[Replayed] = []
    async with connect(options, api, parse_address(options.url).origin, stop) as connection:
        for index, finding in enumerate(chosen):
            if stop.requested:
                break
            watcher.progress(Progress("replay", index / len(chosen), finding.endpoint))
            player = _Player(connection.courier, api, rules, finding)
            results.append(Replayed(finding, *await player.play()))
    return results


def _chosen(run: Run, finding_id: str | None) -> list[Finding]:
    if finding_id is None:
        return [finding for finding in run.findings if finding.severity == "error"]
    chosen = [finding for finding in run.findings if finding.id == finding_id.strip().lower()]
    if not chosen:
        known = ", ".join(finding.id for finding in run.findings[:20]) or "none"
        raise UsageError(f"The report has no finding {finding_id!r}.", f"Its findings: {known}.")
    return chosen


async def _document(run: Run, options: Options) -> Api:
    """Most findings need none. It serves the login, and the checks against a schema."""
    if options.spec:
        return (await find_api(options)).api
    earlier = run.settings.get("spec")
    if earlier and not Path(earlier).is_file():
        return Api(run.title, "", ())
    with contextlib.suppress(DocumentError):
        return (await find_api(replace(options, spec=earlier))).api
    return Api(run.title, "", ())


class _Player:
    def __init__(self, courier: Courier, api: Api, rules: ResponseRules, finding: Finding) -> None:
        self._courier, self._api, self._rules, self._finding = courier, api, rules, finding
        self._values: dict[str, Json] = {}
        self._undo: list[Request] = []

    async def play(self) -> tuple[Outcome, str]:
        recipe = self._finding.replay
        if recipe is None:
            return "inconclusive", "the report holds no steps for it"
        if MASK in repr((recipe.every_step, recipe.params)):
            return "inconclusive", "its steps held a secret, which the report does not keep"
        try:
            for _ in range(_TRIES_AT_ONCE if recipe.together else 1):
                outcome, detail = await self._once(recipe)
                if outcome != "fixed":
                    break
            return outcome, detail
        except _SetUpError as error:
            return "inconclusive", str(error)
        except HaltError:
            return "inconclusive", self._courier.trouble or "it was interrupted"
        finally:
            await self._clean_up()

    async def _once(self, recipe: Recipe) -> tuple[Outcome, str]:
        serial = secrets.randbits(64)
        for index, step in enumerate(recipe.every_step):
            self._values |= {name: u.value(serial + index) for name, u in step.uniques.items()}
        for step in recipe.steps[:-1]:
            exchange = await self._send(step)
            if not exchange.ok and (step.captures or step.undo or exchange.status in (401, 403)):
                got = exchange.status or exchange.detail
                raise _SetUpError(f"{step.endpoint}, which comes before it, gave {got}")
        if recipe.together:
            return await self._at_once(recipe)
        return self._judge(await self._send(recipe.steps[-1], recipe.anonymous), recipe)

    async def _send(self, step: RecipeStep, anonymous: bool = False) -> Exchange:
        request = step.request.load().fill(self._values)
        exchange = await self._courier.send(request, step.endpoint, anonymous=anonymous)
        self._note(step, exchange)
        return exchange

    def _note(self, step: RecipeStep, exchange: Exchange) -> None:
        body = exchange.text.strip() if exchange.json() is ABSENT else exchange.json()
        answer = (body, exchange.headers.get("location", ""), self._values)
        undo = step.undo if step.undo and exchange.status in step.undo.statuses else None
        if undo and (keys := Capture("", undo.keys).row(*answer)):
            self._undo.append(undo.request.load().fill(keys))
        if step.captures and exchange.ok:
            if (row := Capture("", step.captures).row(*answer)) is None:
                raise _SetUpError(f"the answer of {step.endpoint} no longer holds the new ID")
            self._values |= row

    async def _at_once(self, recipe: Recipe) -> tuple[Outcome, str]:
        steps = [recipe.steps[-1], *recipe.together]
        requests = [step.request.load().fill(self._values) for step in steps]
        exchanges = await self._courier.send_together(requests)
        for step, exchange in zip(steps, exchanges, strict=True):
            self._note(step, exchange)
        won = sum(200 <= exchange.status < 300 for exchange in exchanges)
        detail = f"{len(steps)} requests at once gave {_statuses(exchanges)}"
        if recipe.after and won == len(steps):
            text = (await self._send(recipe.after)).text
            lost = any(str(self._values[n]) not in text for step in steps for n in step.uniques)
            return ("reproduced", "one of the changes was lost") if lost else ("fixed", detail)
        crashed = any(exchange.status >= 500 or exchange.failure for exchange in exchanges)
        if crashed or (recipe.detail == "repeat" and won > 1):
            return "reproduced", detail
        return "fixed" if won else "inconclusive", detail

    def _judge(self, exchange: Exchange, recipe: Recipe) -> tuple[Outcome, str]:
        finding, status = self._finding, exchange.status
        detail = f"it gave {status or exchange.detail}"
        was = finding.response.status if finding.response else 0
        if status in (401, 403, 429) and status != was and not recipe.anonymous:
            return "inconclusive", detail
        shows = self._shows(exchange, recipe)
        if shows is None:
            needs = "--rules" if finding.kind == "rule" else "--spec"
            return "inconclusive", f"give {needs} to check the answer"
        if not shows and crash(exchange, Inputs()) and status != 501:
            return "inconclusive", detail
        return "reproduced" if shows else "fixed", detail

    def _shows(self, exchange: Exchange, recipe: Recipe) -> bool | None:
        finding, status = self._finding, exchange.status
        if finding.kind in _SUCCESS_IS_THE_FAULT:
            return 200 <= status < 300
        if finding.kind == "rule":
            rules = self._rules.for_endpoint(finding.endpoint)
            return (
                recipe.detail in rules.failures(exchange, finding.tier, recipe.params)
                if rules
                else None
            )
        if finding.kind in ("response_schema", "undocumented_status"):
            return self._breaks_document(exchange)
        simple = {
            "leak": leak(exchange) is not None,
            "slow_input": exchange.latency_ms > 1000,
            "rejected_valid": status in (400, 422),
            "not_implemented": status == 501,
        }
        return simple.get(finding.kind, status != 501 and crash(exchange, Inputs()) is not None)

    def _breaks_document(self, exchange: Exchange) -> bool | None:
        oracle = Oracle(self._api)
        for operation in self._api.operations:
            if operation.endpoint == self._finding.endpoint:
                if self._finding.kind == "response_schema":
                    return oracle.miss(operation, exchange) is not None
                return oracle.contract(operation).content(exchange.status) is None
        return None

    async def _clean_up(self) -> None:
        self._courier.cleaning = True
        with contextlib.suppress(HaltError):
            for request in dict.fromkeys(reversed(self._undo)):
                await self._courier.send(request, "")
        self._courier.cleaning = False


def _statuses(exchanges: Sequence[Exchange]) -> str:
    return ", ".join(sorted(str(exchange.status or exchange.failure) for exchange in exchanges))
