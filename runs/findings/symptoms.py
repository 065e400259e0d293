"""What is wrong with one answer, if anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.client import responses
from itertools import compress

from ...core.body_check import BodyCheck, SchemaMiss
from ...core.case import Inputs, Tier
from ...core.contract import Contract, ContractCheck
from ...core.demand import Demand
from ...core.exchange import Exchange, Failure
from ...core.operation import Api, Operation
from ...fuzzer.hints import gist
from ..resources.draft import Attempt

TRACES = re.compile(
    r"""Traceback \(most recent call last\)|File \\?"[^"\n]+\.py\\?", line \d+"""
    r"|\bat [\w.$<>]+\([\w$]+\.(?:java|kt|scala):\d+\)|goroutine \d+ \[running\]"
    r"|\bat [^\n(]{1,200}\(/[^\n)]{1,300}\.[cm]?[jt]s:\d+:\d+\)|\.rb:\d+:in [`']"
    r"|\bin \S{1,300}\.cs:line \d+|#\d+ \S{1,300}\.php\(\d+\)|panicked at \S{1,300}\.rs:\d+"
)
SECRETS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:\\n|\s)+\w{20}|\bAKIA[0-9A-Z]{16}\b|\bsk_live_\w{16}"
    r"|\b(?:postgres(?:ql)?|mysql|mongodb(?:\+srv)?|redis|amqp)(?:\+\w+)?://[^\s:/@]+:[^\s@*]{3,}@"
    r"|\$2[aby]\$\d\d\$[./\w]{53}|\$argon2(?:id|i|d)\$v=\d+\$|\bpbkdf2_sha256\$\d+\$"
)
_SIGNS_OF_SECRETS = ("-----", "AKIA", "sk_live_", "://", "$")  # far quicker to look for
_SCANNED = 64 * 1024


@dataclass(frozen=True)
class Symptom:
    kind: str
    title: str
    detail: str = ""  # tells it from other symptoms of its kind, alike in every run
    cause: str = ""  # where the symptom itself explains it
    demand: Demand | None = field(default=None, compare=False)

    @property
    def signature(self) -> tuple[str, str]:
        return self.kind, self.detail


class Oracle:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._contracts: dict[str, Contract] = {}
        self._checks: dict[str, ContractCheck] = {}
        self._compiled: dict[str, BodyCheck] = {}

    def contract(self, operation: Operation) -> Contract:
        if operation.endpoint not in self._contracts:
            self._contracts[operation.endpoint] = Contract.of(operation, self._api.defs)
        return self._contracts[operation.endpoint]

    def miss(self, operation: Operation, exchange: Exchange) -> SchemaMiss | None:
        if exchange.cut or exchange.failure or operation.method == "HEAD":
            return None
        if operation.endpoint not in self._checks:
            check = ContractCheck(self.contract(operation), self._compiled)
            self._checks[operation.endpoint] = check
        media_type = exchange.headers.get("content-type", "")
        if exchange.stream:
            return self._checks[operation.endpoint].stream_miss(
                exchange.status, media_type, exchange.stream
            )
        return self._checks[operation.endpoint].miss(exchange.status, media_type, exchange.body)

    def symptoms(self, attempt: Attempt, miss: SchemaMiss | None = None) -> Iterator[Symptom]:
        """`miss` is what the engine found, in a body of which only the start was kept."""
        exchange, operation = attempt.exchange, attempt.draft.node.operation
        failure = crash(exchange, attempt.binding.inputs)
        yield from filter(None, [failure, leak(exchange)])
        if failure or exchange.failure or exchange.status >= 500 or exchange.status == 429:
            return
        if miss := miss or self.miss(operation, exchange):
            where = f"{exchange.status} {miss.where} {miss.keyword}"
            title = f"the {exchange.status} response breaks its schema"
            cause = f"{miss.where}: {miss.message}".lstrip(": ")
            yield Symptom("response_schema", title, where, cause, demand=miss.demand)
        if operation.responses and self.contract(operation).content(exchange.status) is None:
            status = exchange.status
            yield Symptom("undocumented_status", f"{_named(status)} is not documented", str(status))
        yield from _mislabelled(attempt)


def crash(exchange: Exchange, inputs: Inputs) -> Symptom | None:
    status = exchange.status
    if exchange.failure is Failure.TIMEOUT:
        is_stall = exchange.detail.startswith("the stream")
        return Symptom("timeout", "the stream stalled" if is_stall else "no answer in time")
    if exchange.failure in (Failure.DROPPED, Failure.GARBLED):
        return Symptom("connection_drop", exchange.detail or "the connection was dropped")
    if status == 501:
        return Symptom("not_implemented", _named(status))
    if status >= 500:
        return Symptom("server_error", _named(status), f"{status} {_fingerprint(exchange, inputs)}")
    return None


def leak(exchange: Exchange) -> Symptom | None:
    text = exchange.body[:_SCANNED].decode(errors="replace")
    may_hold = exchange.status >= 400, any(sign in text for sign in _SIGNS_OF_SECRETS)
    for pattern, what in compress(((TRACES, "a stack trace"), (SECRETS, "a secret")), may_hold):
        found = pattern.search(text)
        if found and found[0][:20].encode() not in (exchange.request.body or b""):
            return Symptom("leak", f"the response holds {what}", what)
    return None


def _mislabelled(attempt: Attempt) -> Iterator[Symptom]:
    case, status = attempt.draft.case, attempt.exchange.status
    if not case.labelled or case.origin == "learned":
        return
    if case.tier is Tier.MALFORMED and attempt.succeeded:
        yield Symptom("accepted_invalid", f"an invalid request got {status}", cause=case.why)
    elif case.tier is not Tier.MALFORMED and status in (400, 422):
        yield Symptom("rejected_valid", f"a valid request got {status}", cause=case.why)


def _fingerprint(exchange: Exchange, inputs: Inputs) -> str:
    """The fixed words of an error: a trace's last line, or the start of a message."""
    text = exchange.text[:_SCANNED]
    raised = re.findall(r"\b[A-Z]\w+(?:Error|Exception)\b", text)
    if raised:
        return str(raised[-1] if "Traceback" in text else raised[0])
    said = re.sub(r"""(['"`]).*?\1|\S*[^\sA-Za-z:,.]\S*""", " ", gist(exchange, inputs))
    return " ".join(re.findall(r"[a-z]{2,}", said.lower())[:6])


def _named(status: int) -> str:
    return f"{status} {responses.get(status, '')}".strip()
