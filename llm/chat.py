"""Groq, OpenAI and compatible servers: the chat completions API."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from pydantic import BaseModel, Field

from ..core.options import LlmOptions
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

_FAULTS = {"length": CUT_OFF, "content_filter": REFUSED}


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Chat(Provider):
    def _tuning(self) -> dict[str, Any]:
        """Reasoning counts toward the token limit, so it is kept short where that can be asked."""
        effort = {"reasoning_effort": "low"} if "gpt-oss" in self.model else {}
        return {"temperature": 0.2, **effort}

    def _limit_name(self) -> str:
        return "max_completion_tokens"

    def _parameters(self, sdk: ModuleType, question: Prompt) -> dict[str, Any]:
        strict = {"name": "answer", "strict": True, "schema": question.schema}
        system, shape = question.system, {"type": "json_schema", "json_schema": strict}
        if "response_format" in self._refused:
            system, shape = with_schema(question), {"type": "json_object"}
        return {
            "model": self.model,
            "messages": [
                {"role": "system", "content": system},
                {"role": "user", "content": question.user},
            ],
            "response_format": shape,
            self._limit_name(): question.max_tokens,
            **{name: value for name, value in self._tuning().items() if name not in self._refused},
        }

    async def _send(self, client: Any, parameters: Mapping[str, Any]) -> bytes:
        response = await client.chat.completions.with_raw_response.create(**parameters)
        return bytes(await response.http_response.aread())

    def _read(self, body: bytes) -> Reply:
        completion = _Completion.model_validate_json(body)
        choice, usage = completion.choices[0], completion.usage or _Usage()
        fault = REFUSED if choice.message.refusal else stop_fault(choice.finish_reason, _FAULTS)
        text = choice.message.content or ""
        return Reply(text, usage.prompt_tokens, usage.completion_tokens, fault)


class Groq(_Chat):
    name = "groq"
    client_class = "AsyncGroq"
    default_model = "openai/gpt-oss-120b"
    default_url = "https://api.groq.com"
    appended = "/openai/v1"


class OpenAi(_Chat):
    name = "openai"
    client_class = "AsyncOpenAI"
    default_model = "gpt-5.4-mini"
    default_url = "https://api.openai.com/v1"

    def __init__(self, options: LlmOptions) -> None:
        super().__init__(options)
        if self.url == self.default_url:
            self.answer_tokens = ROOMY_ANSWER_TOKENS

    def _tuning(self) -> dict[str, Any]:
        # OpenAI's own reasoning models take no temperature.
        return {"reasoning_effort": "low"} if self.url == self.default_url else super()._tuning()

    def _limit_name(self) -> str:
        # Ollama silently ignores the newer name, and OpenAI's reasoning models refuse the older.
        compatible = self.url != self.default_url and "max_tokens" not in self._refused
        return "max_tokens" if compatible else "max_completion_tokens"
