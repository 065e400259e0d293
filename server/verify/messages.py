"""What /v1/verify takes and gives."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ...rules.model import Outcome

PATH = "/v1/verify"
DOCUMENT_PATH = "/openapi.json"
KEY_HEADER = "X-API-Key"
MAX_BODY_BYTES = 1 << 20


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
