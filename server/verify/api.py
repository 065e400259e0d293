"""POST /v1/verify.

- The checks run in the order key, size, shape, scope, pack, context. So no stranger's body is
  read, and no key learns which packs exist outside its scope.
- No answer leaves before its call is in the audit log.
"""

import contextlib
import json
import logging
import time
from base64 import b64decode
from typing import Any

import orjson
from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect

from ...core.errors import StoreError, UsageError
from ...core.text import cut
from ...rules.gate import refuse_ambiguous
from ...rules.scoring import Verdict
from .document import DOCUMENT_PATH, KEY_HEADER, MAX_BODY_BYTES, PATH, Answer, Question, document
from .service import Served, Service
from .store import Call, Key

router = APIRouter()


@router.get(DOCUMENT_PATH)
def openapi(request: Request, service: Served) -> JSONResponse:
    """A key sees the packs in its scope. A reader of the dashboard sees them all there anyway."""
    key = service.keys.find(given_key(request.headers))
    gates = service.gates
    if key and not key.dashboard:
        gates = {name: gate for name, gate in gates.items() if key.may_use(name)}
    return JSONResponse(document(gates))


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
    outcome: Verdict | HTTPException
    try:
        key = await run_in_threadpool(_admit, service, request.headers.get(KEY_HEADER), call)
        outcome = await run_in_threadpool(_decide, service, key, await _body(request), call)
    except HTTPException as refusal:
        outcome, call.status = refusal, refusal.status_code
    call.latency_ms = round((time.perf_counter() - started) * 1000, 3)
    audit_id = await run_in_threadpool(service.audit.add, call)
    if isinstance(outcome, HTTPException):
        return outcome.status_code, {"detail": outcome.detail}
    answer = outcome.to_dict() | {"pack_id": call.pack_id, "audit_id": audit_id}
    return 200, Answer.model_validate(answer).model_dump(mode="json")


def _admit(service: Service, secret: str | None, call: Call) -> Key:
    if not secret:
        raise HTTPException(401, f"Send a key in {KEY_HEADER}. `rubric keys create` makes one.")
    key = service.keys.find(secret)
    call.key_id = key.id if key else None
    if key is None or key.revoked_at:
        raise HTTPException(401, "This key is unknown or revoked.")
    return key


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The body is past the limit of {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(422, "The body ended early.") from None
    return bytes(body)


def _decide(service: Service, key: Key, body: bytes, call: Call) -> Verdict:
    question = _parse(body)
    call.pack_id = question.pack_id
    if not key.may_use(question.pack_id):
        raise HTTPException(403, "This key's scope does not include that pack.")
    if question.pack_id not in service.gates:
        served = ", ".join(filter(key.may_use, service.gates)) or "none"
        raise HTTPException(404, f"No such pack is served. This key can use: {served}.")
    gate = service.gates[question.pack_id]
    try:
        verdict = gate.check(question.output, context=question.context, judge=service.judge())
    except UsageError as error:
        raise HTTPException(422, f"{cut(error.message, 300)} {error.hint}".strip()) from None
    call.decision, call.score = verdict.decision, verdict.score
    call.failed = [failure.id for failure in verdict.failures]
    if service.store_outputs:
        output = question.output
        call.output = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return verdict


def _parse(body: bytes) -> Question:
    try:
        text = body.decode("utf-8-sig")
        data = orjson.loads(text)
        refuse_ambiguous(text)
    except ValueError as error:
        raise HTTPException(422, f"The body is not valid JSON in UTF-8: {error}.") from None
    if not isinstance(data, dict):
        raise HTTPException(422, "The body must be an object with pack_id, output and context.")
    try:
        return Question.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
    name = cut(str(problem["loc"][0]), 100)
    reason = "Give text, an object or a list" if name == "output" else problem["msg"]
    raise HTTPException(422, f"{name}: {reason}.")


def given_key(headers: Headers) -> str:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    if KEY_HEADER not in headers and scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            username, _, password = b64decode(encoded).decode().partition(":")
            return password or username
    return headers.get(KEY_HEADER, "")
