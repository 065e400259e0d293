"""Anthropic: the messages API."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from .providers import (
    CUT_OFF,
    REFUSED,
    ROOMY_ANSWER_TOKENS,
    Prompt,
    Provider,
    Reply,
    stop_fault,
    with_schema,
)

_FAULTS = {
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": "its answer was cut off at the end of the context window",
    "refusal": REFUSED,
}


class _Block(BaseModel):
    text: str = ""  # thinking blocks have none


class _Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0


class _Message(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage = _Usage()


class Anthropic(Provider):
    name = "anthropic"
    client_class = "AsyncAnthropic"
    default_model = "claude-haiku-5-5"
    default_url = "https://api.anthropic.com"
    appended = "/v1"
    answer_tokens = ROOMY_ANSWER_TOKENS

    def _parameters(self, sdk: ModuleType, question: Prompt) -> dict[str, Any]:
        parameters = {
            "model": self.model,
            "max_tokens": question.max_tokens,
            "messages": [{"role": "user", "content": question.user}],
        }
        if "output_config" in self._refused:
            return {**parameters, "system": with_schema(question)}
        shape = {"type": "json_schema", "schema": sdk.transform_schema(dict(question.schema))}
        return {**parameters, "system": question.system, "output_config": {"format": shape}}

    async def _send(self, client: Any, parameters: Mapping[str, Any]) -> bytes:
        response = await client.messages.with_raw_response.create(**parameters)
        return bytes(await response.http_response.aread())

    def _read(self, body: bytes) -> Reply:
        message = _Message.model_validate_json(body)
        return Reply(
            "".join(block.text for block in message.content),
            message.usage.input_tokens,
            message.usage.output_tokens,
            stop_fault(message.stop_reason, _FAULTS),
        )
