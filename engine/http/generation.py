"""Reads a language model's answer, in OpenAI's or Anthropic's style. Does no I/O."""

from ...core.events import LAST_EVENT
from ...core.operation import Json
from ...core.stream import Generated, first_choice, is_error_event, json_object

_USAGE = (("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens"))
_OPENING = ("message_start", "response.created")
_CLOSING = ("message_stop", "response.completed", "response.incomplete")
_THOUGHT = ("reasoning_content", "reasoning", "thinking", "partial_json", "tool_calls")


def _inner(holder: Json, name: str) -> dict[str, Json]:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, dict) else {}


def opens_generation(data: bytes) -> bool:
    event = json_object(data)
    choices = event.get("choices")
    is_chunk = isinstance(choices, list) and all(
        isinstance(it, dict) and it.keys() & {"delta", "text"} for it in choices
    )
    return is_chunk or event.get("type") in _OPENING


def whole_generation(body: bytes) -> Generated | None:
    """For an answer that was not streamed."""
    generated, answer = Generated(), json_object(body) if b'"usage"' in body else {}
    _note_usage(generated, answer)
    is_one = (
        answer.keys() & {"choices", "content", "output"} and generated.output_tokens is not None
    )
    return generated if is_one else None


def _note_usage(generated: Generated, event: dict[str, Json]) -> None:
    usage = _inner(_inner(event, "message") or _inner(event, "response") or event, "usage")
    for names in _USAGE if usage else ():
        count = usage.get(names[0], usage.get(names[1]))
        if type(count) is int and 0 <= count < 2**31:
            setattr(generated, names[0], count)


class Generation:
    def __init__(self) -> None:
        self.generated = Generated()
        self.has_ended = False
        self.has_failed = False

    def read(self, name: bytes, data: bytes, now: float) -> bytes:
        """Returns the text that the event adds to the answer."""
        if data == LAST_EVENT:
            self.has_ended = True
            return b""
        event, generated = json_object(data), self.generated
        choice = first_choice(event)
        delta = _inner(choice, "delta") or _inner(event, "delta")
        text = delta.get("content") or delta.get("text") or choice.get("text")
        if isinstance(event.get("delta"), str):
            text, delta = (
                (event["delta"], {})
                if "output_text" in str(event.get("type"))
                else ("", {"reasoning": True})
            )
        if text or any(map(delta.get, _THOUGHT)):
            generated.first_token, generated.last_token = generated.first_token or now, now
            generated.pieces += 1
        self.has_ended |= bool(choice.get("finish_reason")) or event.get("type") in _CLOSING
        self.has_failed |= is_error_event(data, name)
        if b'"usage"' in data:
            _note_usage(generated, event)
        return text.encode() if isinstance(text, str) else b""
