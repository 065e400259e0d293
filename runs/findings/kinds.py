"""What a kind of finding is, and the kinds that any answer can show.

A kind that must be looked for stands in its own file in `checks/`, beside its check.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ...core.case import Inputs
from ...core.run import Severity
from ...fuzzer.spec.opinion import Part
from ..resources.draft import Attempt
from .symptoms import crash, leak


@dataclass(frozen=True)
class FindingKind:
    name: str  # part of each finding's id, so it never changes
    severity: Severity
    fix: str = ""  # a note has none
    # For `replay`: whether an answer shows it. None where the document or a rule must say.
    shows: Callable[[Attempt], bool] | None = None
    # Its cause quotes the answer. So it needs its title beside it, and an LLM is not asked.
    quotes_answer: bool = False
    breaks: Part | None = None  # what it says is against the schema, for a second opinion
    needs_load: bool = False  # no single request shows it


def succeeded(attempt: Attempt) -> bool:
    return attempt.succeeded


def _crashed(attempt: Attempt) -> bool:
    symptom = crash(attempt.exchange, Inputs())
    return symptom is not None and symptom.kind != "not_implemented"


ANSWER_KINDS = (
    FindingKind(
        "server_down",
        "error",
        "The server stopped answering, and did not come back. Read the end of its log, start it "
        "again, and send the requests that were in flight, one at a time. Until that is fixed, "
        "--exclude the operation to test the others.",
        _crashed,
    ),
    FindingKind(
        "server_error",
        "error",
        "Send the curl command, and read the stack trace in the server's log. Handle this input "
        "there: answer 400 or 422 if it is not allowed, and say so in the schema.",
        _crashed,
    ),
    FindingKind(
        "connection_drop",
        "error",
        "The server closed the connection without a whole answer. Look in its log for a crashed or "
        "killed worker, or an exception raised after the headers were sent.",
        _crashed,
    ),
    FindingKind(
        "timeout",
        "error",
        "Find what the handler waits for (a lock, a query, another service) and give that wait a "
        "limit. Bound the input's size in the schema. If the wait is expected, raise --timeout.",
        _crashed,
    ),
    FindingKind(
        "rule",
        "error",
        "Change the response so that the rule holds. If the response is right, narrow the "
        "criterion with `endpoint` or `when`.",
        quotes_answer=True,
    ),
    FindingKind(
        "response_schema",
        "warning",
        "Make the response and the document agree: correct the handler, or correct the schema (a "
        "field that can be null or absent must say so).",
        quotes_answer=True,
        breaks="response",
    ),
    FindingKind(
        "accepted_invalid",
        "warning",
        "Validate this input and answer 400 or 422, or loosen the schema if the server is meant to "
        "take it.",
        succeeded,
        quotes_answer=True,
        breaks="request",
    ),
    FindingKind(
        "leak",
        "warning",
        "Turn off debug output. Log the details, and answer with a plain message and a request id. "
        "If a secret was shown, replace it.",
        lambda attempt: leak(attempt.exchange) is not None,
        quotes_answer=True,
    ),
    FindingKind("undocumented_status", "note"),
    FindingKind("rejected_valid", "note", shows=lambda it: it.exchange.status in (400, 422)),
    FindingKind("not_implemented", "note", shows=lambda it: it.exchange.status == 501),
)
