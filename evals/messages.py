"""A chat's messages as a trajectory, in the forms of OpenAI (chat and responses) and Anthropic.

Whatever speaks of a tool in another form is kept as a call, with no name if none can be read, so
that no assertion passes for want of having understood it.
"""

import re
from collections.abc import Iterator
from typing import Any

from ..core.case import ABSENT, dig
from ..core.evals import SpanType
from ..core.operation import Json
from ..rules.names import parse_json

Message = dict[str, Any]
Step = tuple[SpanType, dict[str, Json]]

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_ROLES_BY_TYPE = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}
_OF_A_TOOL = re.compile("tool|function|_call", re.IGNORECASE)
_A_RESULT = re.compile("result|response|output", re.IGNORECASE)
_FREE = {"input_tokens": 0, "output_tokens": 0}


def from_messages(answer: Json, given: Json) -> dict[str, Json] | None:
    """`spans` and `final_output`; None if the answer holds no messages. `given` is the input."""
    messages = _messages_in(answer)
    if messages is None:
        return None
    steps = [step for it in _new(messages, _messages_in(given) or []) for step in _steps(it)]
    # An agent that ends on a tool call has given no answer, whatever it said on the way.
    said = steps[-1][1]["text"] if steps and steps[-1][0] is SpanType.MODEL_CALL else ""
    beside = answer if isinstance(answer, dict) and "messages" in answer else {}
    stated = (beside[key] for key in ("answer", "output", "result", "response") if key in beside)
    steps += _unseen_calls(steps, beside.get("tool_calls"))
    if isinstance(total := dig(answer, ("usage",)), dict):
        steps = _with_total(steps, total)
    spans = [{"id": f"s{n}", "type": kind, "data": data} for n, (kind, data) in enumerate(steps, 1)]
    return {"spans": spans, "final_output": next(stated, said)}


def _messages_in(answer: Json) -> list[Message] | None:
    for found in (answer, dig(answer, ("messages",)), dig(answer, ("output",)), [answer]):
        messages = list(map(_as_message, found)) if isinstance(found, list) else []
        if messages and all(messages):
            return [it for it in messages if it and it.get("role") not in ("system", "developer")]
    return None


def _as_message(item: Json) -> Message | None:
    if not isinstance(item, dict):
        return None
    if isinstance(chosen := dig(item, ("choices", 0, "message")), dict):
        item = chosen | {"usage": item.get("usage")}
    kind = str(item.get("type"))
    role = item.get("role", _ROLES_BY_TYPE.get(kind))
    if role in _ROLES and item.keys() & {"content", "tool_calls", "function_call"}:
        return {**item, "role": role}
    is_item = kind in ("reasoning", "mcp_list_tools") or kind.endswith(("_call", "_call_output"))
    return (
        item
        if is_item and role is None and item.keys() & {"id", "call_id", "name", "output"}
        else None
    )


def _new(messages: list[Message], handed: list[Message]) -> list[Message]:
    """Without the conversation that the agent was handed, however it has trimmed or re-typed that.

    It ends at the input's last question, and at whatever followed that in the input.
    """
    asked = [at for at, it in enumerate(handed) if it.get("role") == "user" and _text(it)]
    if not asked:
        return messages[len(handed) :] if messages[: len(handed)] == handed else messages
    question = _text(handed[asked[-1]])
    found = [
        at for at, it in enumerate(messages) if it.get("role") == "user" and _text(it) == question
    ]
    if not found:
        return messages
    later = messages[max((at for at in found if at <= asked[-1]), default=found[0]) + 1 :]
    for old in handed[asked[-1] + 1 :]:
        if later and (_text(later[0]), _calls(later[0])) == (_text(old), _calls(old)):
            later = later[1:]
    return later


def _blocks(message: Message) -> list[dict[str, Any]]:
    parts = message.get("content") if "role" in message else [message]
    return [it for it in parts if isinstance(it, dict)] if isinstance(parts, list) else []


def _text(message: Message) -> str:
    if isinstance(content := message.get("content"), str):
        return content
    return "".join(it["text"] for it in _blocks(message) if isinstance(it.get("text"), str))


def _calls(message: Message) -> list[Json]:
    return [data for kind, data in _steps(message) if kind is SpanType.TOOL_CALL]


def _steps(message: Message) -> Iterator[Step]:
    role, blocks = message.get("role"), _blocks(message)
    if role in ("tool", "function"):
        yield SpanType.TOOL_RESULT, {"tool": message.get("name"), "result": message.get("content")}
        return
    tools = list(_tool_steps(blocks))
    if role != "assistant":
        yield from tools
        return
    usage = message.get("usage") or message.get("usage_metadata")
    said = {"text": _text(message) or message.get("refusal") or ""}
    turn = SpanType.MODEL_CALL, said | ({"usage": usage} if usage else {})
    # With a tool that the provider runs itself, one message holds the call and then the answer.
    ends_in_text = bool(tools) and "text" in blocks[-1] and tools[-1][0] is SpanType.TOOL_RESULT
    yield from [*tools, turn] if ends_in_text else [turn, *tools]
    listed = message.get("tool_calls") or []
    for call in (*(listed if isinstance(listed, list) else [listed]), message.get("function_call")):
        if call is not None:
            yield SpanType.TOOL_CALL, named_call(call)


def _tool_steps(blocks: list[dict[str, Any]]) -> Iterator[Step]:
    for block in blocks:
        # It says what it is by its type, or as in {"toolUse": {…}}, by its one key.
        kind = str(block.get("type") or next(iter(block), ""))
        fields = block if "type" in block else block.get(kind)
        if not _OF_A_TOOL.search(kind) or kind == "mcp_list_tools" or not isinstance(fields, dict):
            continue
        if _A_RESULT.search(kind):
            yield SpanType.TOOL_RESULT, {"result": fields.get("content", fields.get("output"))}
        else:  # a provider's own tool, such as `web_search_call`, is named by its type
            own = kind.endswith("_call") and not re.search("tool|function", kind)
            yield SpanType.TOOL_CALL, named_call(({"name": kind[:-5]} if own else {}) | fields)


def _unseen_calls(steps: list[Step], listed: Json) -> list[Step]:
    """Those that stand beside the messages, and those that only a result shows."""
    count = sum(kind is SpanType.TOOL_CALL for kind, _ in steps)
    results = [data for kind, data in steps if kind is SpanType.TOOL_RESULT]
    calls = listed if isinstance(listed, list) and listed and not count else results[count:]
    return [(SpanType.TOOL_CALL, named_call(it)) for it in calls]


def _with_total(steps: list[Step], total: Json) -> list[Step]:
    """A count beside the messages covers every model call."""
    if not any(kind is SpanType.MODEL_CALL for kind, _ in steps):
        steps = [(SpanType.MODEL_CALL, {}), *steps]
    calls = [data for kind, data in steps if kind is SpanType.MODEL_CALL]
    for data in calls:
        data["usage"] = total if data is calls[-1] else _FREE
    return steps


def named_call(call: Json) -> dict[str, Json]:
    """`tool` and `arguments`, under whichever of the usual keys they stand. None if under none."""
    if not isinstance(call, dict):
        return {"tool": None, "arguments": None}
    inner = call.get("function", call.get("custom"))
    fields = call | (inner if isinstance(inner, dict) else {"name": inner} if inner else {})
    names = (fields.get(key) for key in ("tool", "tool_name", "toolName", "name"))
    keys = ("arguments", "args", "input", "tool_input", "parameters", "params")
    arguments = next((fields[key] for key in keys if key in fields), None)
    if isinstance(arguments, str) and (parsed := parse_json(arguments or "{}")) is not ABSENT:
        arguments = parsed
    return {"tool": next((it for it in names if isinstance(it, str)), None), "arguments": arguments}
