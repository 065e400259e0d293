"""One question to one provider, through its own SDK, with the SDK's retries off.

Each SDK takes a second or more to import, so it is imported at the first question that the cache
cannot answer. A client lives for one question: there is nothing to close, on any event loop.
"""

import importlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

import anyio.to_thread
from pydantic import BaseModel, Field, ValidationError

from ..core.errors import UsageError
from ..core.options import LlmOptions
from .errors import BadAnswer, Rejected

# Thinking counts toward an answer's limit. A high limit is free where only use is charged. But Groq
# counts it against its tokens a minute, and a local server may refuse one beyond its context.
ANSWER_TOKENS = 1500
ROOMY_ANSWER_TOKENS = 4096
# Parameters that a server may refuse, with the words by which its complaint names them.
_OPTIONAL = {
    "temperature": ("temperature",),
    "reasoning_effort": ("reasoning_effort",),
    "max_tokens": ("max_completion_tokens",),
    "response_format": ("response_format", "json_schema"),
    "output_config": ("output_config", "output format"),
}
CUT_OFF = "its answer was cut off at the token limit"
REFUSED = "it refused to answer"
_NATURAL_ENDS = {"stop", "end_turn", "stop_sequence", "eos", "eos_token"}
_CHAT_FAULTS = {"length": CUT_OFF, "content_filter": REFUSED}
_ANTHROPIC_FAULTS = {
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": "its answer was cut off at the end of the context window",
    "refusal": REFUSED,
}


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str
    schema: Mapping[str, Any]
    max_tokens: int


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int
    completion_tokens: int
    fault: str = ""  # why the text is no answer


class Provider:
    """What the providers share: settings, the SDK's errors, and parameters a server may refuse."""

    name: str  # also the SDK's module, and the prefix of its settings
    client_class: str
    default_model: str
    default_url: str
    appended = ""  # what the SDK adds to the base URL, and users often type too
    answer_tokens = ANSWER_TOKENS  # the limit that a question starts with

    def __init__(self, options: LlmOptions) -> None:
        self.prefix = self.name.upper()
        self.model = options.model or self.default_model
        self.url = (options.base_url or self.default_url).rstrip("/").removesuffix(self.appended)
        self.key = (options.api_key or "").strip()
        self._refused: set[str] = set()
        self._check_settings()

    def _check_settings(self) -> None:
        if not self.key:
            raise UsageError(
                f"The LLM provider is {self.name}, but {self.prefix}_API_KEY is not set.",
                "Set it in the environment or in .env (any value will do for a local server), "
                "or pass --provider none.",
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise UsageError(
                f"{self.prefix}_API_KEY holds a character that no key has.",
                "Copy the key again, without curly quotes or line breaks.",
            )
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not self.url.isprintable():
            raise UsageError(
                f"{self.prefix}_BASE_URL is not an http:// or https:// URL.",
                "Write it in full, such as http://localhost:11434/v1.",
            )

    async def load(self) -> ModuleType:
        # In a thread, so that requests in flight are not timed as slow meanwhile.
        return await anyio.to_thread.run_sync(importlib.import_module, self.name)

    async def complete(self, question: Prompt) -> Reply:
        """Raises Rejected or BadAnswer. The caller bounds the time."""
        sdk = await self.load()
        connect = getattr(sdk, self.client_class)
        try:
            async with connect(
                api_key=self.key, base_url=self.url, max_retries=0, timeout=None
            ) as client:
                while True:
                    parameters = self._parameters(sdk, question)
                    try:
                        return self._read(await self._send(client, parameters))
                    except sdk.APIStatusError as error:
                        rejected = _rejected(error)
                        if not self._give_way(rejected, parameters):
                            raise rejected from None
        except sdk.APIError as error:
            raise Rejected(0, str(error.__cause__ or "") or str(error)) from None
        except ValidationError:
            raise BadAnswer("its answer is not in the provider's format") from None

    def _give_way(self, rejected: Rejected, parameters: Mapping[str, Any]) -> bool:
        """Stops using an optional parameter that the server names in a complaint."""
        if rejected.status not in (400, 422) or rejected.code == "json_validate_failed":
            return False
        for parameter, words in _OPTIONAL.items():
            sent = parameter in parameters and parameter not in self._refused
            if sent and any(word in rejected.message for word in words):
                self._refused.add(parameter)
                return True
        return False

    def _parameters(self, sdk: ModuleType, question: Prompt) -> dict[str, Any]:
        raise NotImplementedError

    async def _send(self, client: Any, parameters: Mapping[str, Any]) -> bytes:
        """The raw answer: the SDKs do not validate what they parse."""
        raise NotImplementedError

    def _read(self, body: bytes) -> Reply:
        raise NotImplementedError


def stop_fault(reason: str | None, known: Mapping[str, str]) -> str:
    """Only a natural end gives an answer, so a reason that a provider adds later gives none."""
    if not reason or reason in _NATURAL_ENDS:
        return ""
    return known.get(reason, f"the provider marked its answer as unusable ({reason})")


def with_schema(question: Prompt) -> str:
    """The system prompt for a model that cannot be held to a schema."""
    schema = json.dumps(question.schema, separators=(",", ":"))
    return f"{question.system}\n\nAnswer with one JSON object that fits this schema: {schema}"


def _rejected(error: Any) -> Rejected:
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
    fields = body if isinstance(body, dict) else {"message": body}
    return Rejected(
        error.status_code,
        str(fields.get("message") or body or ""),
        str(fields.get("code") or fields.get("type") or ""),
        error.response.headers.get("retry-after", ""),
    )


class _ChatMessage(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _ChatMessage
    finish_reason: str | None = None


class _ChatUsage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _ChatUsage | None = None


class _Chat(Provider):
    """Groq, OpenAI and compatible servers: the chat completions API."""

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
        choice, usage = completion.choices[0], completion.usage or _ChatUsage()
        fault = (
            REFUSED if choice.message.refusal else stop_fault(choice.finish_reason, _CHAT_FAULTS)
        )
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


class _Block(BaseModel):
    text: str = ""  # thinking blocks have none


class _AnthropicUsage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0


class _AnthropicMessage(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _AnthropicUsage = _AnthropicUsage()


class Anthropic(Provider):
    """The messages API."""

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
        message = _AnthropicMessage.model_validate_json(body)
        return Reply(
            "".join(block.text for block in message.content),
            message.usage.input_tokens,
            message.usage.output_tokens,
            stop_fault(message.stop_reason, _ANTHROPIC_FAULTS),
        )
