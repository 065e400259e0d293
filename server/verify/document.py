"""What /v1/verify takes and gives, and the OpenAPI document that says so.

The document is written out, since the route reads its own body.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import models_json_schema

from ... import __version__
from ...rules.gate import Gate
from ...rules.model import Outcome
from ...rules.packs.refund import REFUND_GATE

PATH = "/v1/verify"
DOCUMENT_PATH = "/openapi.json"
KEY_HEADER = "X-API-Key"
MAX_BODY_BYTES = 1 << 20
_REFUSALS = {
    401: "The key is missing, unknown or revoked",
    403: "The key's scope leaves this pack out",
    404: "No such pack is served",
    409: "That version of the pack is not vetted",
    413: "The body is larger than 1 MB",
    422: "The body, or the context that this pack needs, is not valid",
    429: "The key is over its rate",
    503: "The key store or the audit log cannot be used, so nothing was decided",
}
REFUND_EXAMPLE = {
    "pack_id": REFUND_GATE.name,
    "output": {"action": "issue_refund", "order_id": "A1", "amount": 20, "reason": "damaged"},
    "context": {
        "policy": {
            "refund_window_days": 30,
            "max_auto_approve": 50,
            "deny_above": 500,
            "allowed_reasons": ["damaged"],
        },
        "order": {
            "id": "A1",
            "sku": "MUG",
            "paid_amount": 80,
            "refunded_amount": 0,
            "purchased_at": "2030-01-01T12:00:00Z",
        },
        "now": "2030-01-05T12:00:00Z",
    },
}


_REFUND_REQUEST = {
    "description": "A well-formed request, which may also come as JSON text. Any other is denied",
    "type": "object",
    "properties": {
        "action": {"const": "issue_refund"},
        "order_id": {"type": ["string", "integer"]},
        "amount": {"type": "number", "exclusiveMinimum": 0},
        "reason": {"type": "string"},
    },
    "required": ["action", "order_id", "amount", "reason"],
    "additionalProperties": False,
}


class Question(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    pack_id: str = Field(min_length=1, max_length=340)
    output: str | dict[str, Any] | list[Any] = Field(description="Text, or JSON to check as it is")
    context: dict[str, Any] | None = Field(None, description="The caller's own, trusted data")
    attempt: int | None = Field(None, ge=1, le=10**6, description="Above 1, it counts as a retry")


class RuleAnswer(BaseModel):
    id: str
    name: str
    outcome: Outcome
    passed: bool
    evidence: str
    hint: str
    weight: float
    required: bool


class Answer(BaseModel):
    pack_id: str
    decision: Literal["allow", "approval", "deny"]
    passed: bool
    score: float
    threshold: float
    results: list[RuleAnswer]
    audit_id: int
    digest: str | None = Field(description="Of a pack from the registry")


class Refusal(BaseModel):
    detail: str


def document(gates: Mapping[str, Gate], published: Iterable[str] = ()) -> dict[str, Any]:
    """Names these packs, each with the context that it needs, and those of the registry."""
    contexts = [gate.context_model for gate in gates.values() if gate.context_model]
    models: list[type[BaseModel]] = [Answer, Refusal, *contexts]
    found, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    refs = {model: ref for (model, _), ref in found.items()}
    questions = [
        _question(name, refs[gate.context_model] if gate.context_model else None)
        for name, gate in gates.items()
    ]
    questions += [_question(name, None) for name in published if name not in gates]
    example = {"example": REFUND_EXAMPLE} if REFUND_GATE.name in gates else {}
    body = {"oneOf": questions} if questions else Question.model_json_schema()
    refusals = {
        str(code): {"description": it, **_content(refs[Refusal])} for code, it in _REFUSALS.items()
    }
    operation = {
        "operationId": "verify",
        "summary": "Check an output against a pack",
        "security": [{"key": []}],
        "requestBody": {"required": True, **_content(body, **example)},
        "responses": {"200": {"description": "The decision", **_content(refs[Answer])}, **refusals},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Rubric verify API", "version": __version__},
        "paths": {PATH: {"post": operation}},
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": KEY_HEADER}},
        },
    }


def _question(pack_id: str, context: dict[str, Any] | None) -> dict[str, Any]:
    schema: dict[str, Any] = Question.model_json_schema() | {"title": pack_id}
    schema["properties"]["pack_id"] = {"type": "string", "const": pack_id}
    if pack_id == REFUND_GATE.name:
        schema["properties"]["output"]["anyOf"].insert(0, _REFUND_REQUEST)
    if context:
        schema["properties"]["context"] = context
        schema["required"].append("context")
    return schema


def _content(schema: dict[str, Any], **more: Any) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema, **more}}}
