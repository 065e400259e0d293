"""A chat's messages as a trajectory, in the forms of OpenAI (chat and responses) and Anthropic."""

from collections.abc import Iterator
from typing import Any

from ..core.case import ABSENT, dig
from ..core.evals import SpanType
from ..core.operation import Json
from ..rules.names import parse_json

Step = tuple[SpanType, dict[str, Json]]

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "custom_tool_call")


def from_messages(answer: Json, given: Json) -> dict[str, Json] | None:
    """`spans` and `final_output`; None if the answer holds no messages. `given` is the input."""
    messages = _messages_in(answer)
    if messages is None:
        return None
    # A conversation that the agent was handed, and gives back, is not its work.
    handed = _messages_in(given) or []
    messages = [it for it in messages if it.get("role") not in ("system", "developer")]
    handed = [it for it in handed if it.get("role") not in ("system", "developer")]
    if messages[: len(handed)] == handed:
        messages = messages[len(handed) :]
    steps = [step for message in messages for step in _steps(message)]
    calls = [data for kind, data in steps if kind is SpanType.MODEL_CALL]
    total = dig(answer, ("usage",))
    if isinstance(total, dict):  # which covers every call
        for data in calls:
            data.pop("usage", None)
        if not calls:
            steps.insert(0, (SpanType.MODEL_CALL, {}))
        (calls[-1] if calls else steps[0][1])["usage"] = total
    # An agent that ends on a tool call has given no answer, whatever it said on the way.
    answered = steps and steps[-1][0] is SpanType.MODEL_CALL
    spans = [{"id": f"s{n}", "type": kind, "data": data} for n, (kind, data) in enumerate(steps, 1)]
    return {"spans": spans, "final_output": steps[-1][1].get("text", "") if answered else ""}


def _messages_in(answer: Json) -> list[dict[str, Any]] | None:
    held = (dig(answer, (key,)) for key in ("messages", "output"))
    for found in (answer, *held, [dig(answer, ("choices", 0, "message"))], [answer]):
        is_chat = isinstance(found, list) and all(map(_is_message, found))
        if is_chat and any(it.get("role") == "assistant" or _is_call(it) for it in found):
            return list(found)
    return None


def _is_message(item: Json) -> bool:
    if not isinstance(item, dict):
        return False
    if "role" in item:
        return bool(item.keys() & {"content", "tool_calls", "function_call"})
    return item.get("type") == "reasoning" or _is_call(item) or _is_result(item)


def _is_call(item: dict[str, Any]) -> bool:
    return item.get("type") in _CALLS or str(item.get("type")).endswith("_call")


def _is_result(item: dict[str, Any]) -> bool:
    return str(item.get("type")).endswith(("tool_result", "_call_output"))


def _steps(message: dict[str, Any]) -> Iterator[Step]:
    role, content = message.get("role"), message.get("content")
    if role in ("tool", "function"):
        yield SpanType.TOOL_RESULT, {"result": content}
        return
    parts = [message] if role is None else content if isinstance(content, list) else []
    blocks = [it for it in parts if isinstance(it, dict)]
    tools = list(_tool_steps(blocks))
    if role != "assistant":
        yield from tools
        return
    texts = [it["text"] for it in blocks if isinstance(it.get("text"), str)]
    said = content if isinstance(content, str) else "".join(texts)
    usage = {"usage": message["usage"]} if "usage" in message else {}
    turn = SpanType.MODEL_CALL, {"text": said or message.get("refusal") or "", **usage}
    # With a tool that the provider runs itself, one message holds the call and then the answer.
    ends_in_text = bool(tools) and "text" in blocks[-1] and tools[-1][0] is SpanType.TOOL_RESULT
    yield from [*tools, turn] if ends_in_text else [turn, *tools]
    for call in (*(message.get("tool_calls") or ()), message.get("function_call")):
        if call is not None:
            yield SpanType.TOOL_CALL, named_call(call)


def _tool_steps(blocks: list[dict[str, Any]]) -> Iterator[Step]:
    for block in blocks:
        if _is_call(block):
            # A provider's own tool, such as `web_search_call`, is named by its type.
            yield SpanType.TOOL_CALL, named_call({"name": block["type"][:-5]} | block)
        elif _is_result(block):
            yield SpanType.TOOL_RESULT, {"result": block.get("content", block.get("output"))}


def named_call(call: Json) -> dict[str, Json]:
    """`tool` and `arguments`, under whichever of the usual keys they stand. None if under none."""
    if not isinstance(call, dict):
        return {"tool": None, "arguments": None}
    inner = call.get("function", call.get("custom"))
    fields = call | (inner if isinstance(inner, dict) else {"name": inner} if inner else {})
    names = (fields.get(key) for key in ("tool", "tool_name", "name"))
    keys = ("arguments", "args", "input", "tool_input", "parameters", "params")
    arguments = next((fields[key] for key in keys if key in fields), None)
    if isinstance(arguments, str) and (parsed := parse_json(arguments or "{}")) is not ABSENT:
        arguments = parsed
    return {"tool": next((it for it in names if isinstance(it, str)), None), "arguments": arguments}
