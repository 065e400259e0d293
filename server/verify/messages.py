"""What /v1/verify takes and gives, and its OpenAPI document."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import models_json_schema

from ... import __version__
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
    413: "The body is larger than 1 MB",
    422: "The body, or the context that this pack needs, is not valid",
    503: "The key store or the audit log cannot be used, so nothing was decided",
}
_EXAMPLE = {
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


class Question(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    pack_id: str = Field(min_length=1, max_length=128)
    output: str | dict[str, Any] | list[Any] = Field(description="Text, or JSON to check as it is")
    context: dict[str, Any] | None = Field(None, description="The caller's own, trusted data")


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
    results: list[RuleAnswer]
    audit_id: int


class Refusal(BaseModel):
    detail: str


def document() -> dict[str, Any]:
    """Written out, since the route reads its own body: the key and the size come first."""
    models: list[type[BaseModel]] = [Question, Answer, Refusal]
    refs, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )

    def content(model: type[BaseModel], **more: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": refs[model, "validation"], **more}}}

    refusals = {
        str(code): {"description": it, **content(Refusal)} for code, it in _REFUSALS.items()
    }
    operation = {
        "operationId": "verify",
        "summary": "Check an output against a pack",
        "security": [{"key": []}],
        "requestBody": {"required": True, **content(Question, example=_EXAMPLE)},
        "responses": {"200": {"description": "The decision", **content(Answer)}, **refusals},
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
