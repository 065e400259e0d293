"""POST /v1/verify.

- The checks run in the order key, rate, size, shape, scope, pack, context. So no stranger's body is
  read, and no key learns which packs exist outside its scope.
- No answer but a 429 leaves before its call is in the audit log.
"""

import json
import logging
import time
from typing import Any

import orjson
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool

from ...core.errors import StoreError, UsageError
from ...core.text import cut
from ...rules.gate import Gate, refuse_ambiguous
from ...rules.scoring import Verdict
from ..access import Key, RefusedError
from ..callers import given_key, read_body
from ..service import Served, Service
from ..verify.calls import Call
from ..verify.document import DOCUMENT_PATH, KEY_HEADER, MAX_BODY_BYTES, PATH, Answer, Question

router = APIRouter()


@router.api_route(PATH, methods=["GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS"])
def wrong_method() -> JSONResponse:
    """Or the dashboard's handler would answer a program with a page."""
    return JSONResponse(
        {"detail": f"Use POST. {DOCUMENT_PATH} has the body."}, 405, {"Allow": "POST"}
    )


@router.post(PATH)
async def verify(request: Request, service: Served) -> JSONResponse:
    try:
        status, body = await _audited(request, service)
    except StoreError as error:
        logging.getLogger(__name__).error("%s %s", error.message, error.hint)
        status, body = 503, {"detail": "The key store cannot be used. See the server's log."}
    headers = {"WWW-Authenticate": f'ApiKey header="{KEY_HEADER}"'} if status == 401 else {}
    return JSONResponse(body, status, headers)


async def _audited(request: Request, service: Service) -> tuple[int, dict[str, Any]]:
    started = time.perf_counter()
    call = Call(client=request.client.host if request.client else None)
    outcome: Verdict | RefusedError
    try:
        secret = given_key(request.headers, basic=False)
        key = await run_in_threadpool(_admit, service, secret, call)
        body = await read_body(request, MAX_BODY_BYTES)
        outcome = await run_in_threadpool(_decide, service, key, body, call)
    except RefusedError as refusal:
        if refusal.status == 429:  # which would cost the log what the limit is there to spare it
            raise
        outcome, call.status = refusal, refusal.status
    call.latency_ms = round((time.perf_counter() - started) * 1000, 3)
    audit_id = await run_in_threadpool(service.audit.add, call)
    if isinstance(outcome, RefusedError):
        return outcome.status, {"detail": f"{outcome.message} {outcome.hint}".strip()}
    answer = outcome.to_dict() | {
        "pack_id": call.pack_id,
        "digest": call.digest,
        "audit_id": audit_id,
    }
    return 200, Answer.model_validate(answer).model_dump(mode="json")


def _admit(service: Service, secret: str, call: Call) -> Key:
    key = service.keys.find(secret) if secret else None
    if key:
        call.key_id, call.org = key.id, key.org
    service.rates.spend(key, call.client or "")
    if not secret:
        raise RefusedError(401, f"Send a key in {KEY_HEADER}. `rubric keys create` makes one.")
    if key is None or key.revoked_at:
        raise RefusedError(401, "This key is unknown or revoked.")
    return key


def _gate(service: Service, key: Key, pack_id: str, call: Call) -> Gate:
    named, _, digest = pack_id.partition("@")
    name, _, tag = named.partition(":")
    if not key.may_use(name):
        raise RefusedError(403, "This key's scope does not include that pack.")
    local = service.gates_for(key)
    if pack_id in local:
        return local[pack_id]
    try:
        gate, call.digest = service.versions.gate(key, name, digest or tag)
    except RefusedError as refusal:
        if key.org or refusal.status != 404:
            raise
        served = ", ".join(local) or "none"
        raise RefusedError(404, f"No such pack is served. This key can use: {served}.") from None
    call.pack_id = name
    return gate


def _decide(service: Service, key: Key, body: bytes, call: Call) -> Verdict:
    question = _parse(body)
    call.pack_id, call.attempt = question.pack_id, question.attempt
    gate = _gate(service, key, question.pack_id, call)
    try:
        verdict = gate.check(question.output, context=question.context, judge=service.judge())
    except UsageError as error:
        raise RefusedError(422, f"{cut(error.message, 300)} {error.hint}".strip()) from None
    call.decision, call.score = verdict.decision, verdict.score
    call.failed = [failure.id for failure in verdict.failures]
    if service.stores_outputs(key):
        output = question.output
        call.output = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return verdict


def _parse(body: bytes) -> Question:
    try:
        text = body.decode("utf-8-sig")
        data = orjson.loads(text)
        refuse_ambiguous(text)
    except ValueError as error:
        raise RefusedError(422, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(data, dict):
        raise RefusedError(422, "The body must be an object with pack_id, output and context.")
    try:
        return Question.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
    name = cut(str(problem["loc"][0]), 100)
    reason = "Give text, an object or a list" if name == "output" else problem["msg"]
    raise RefusedError(422, f"{name}: {reason}.")
