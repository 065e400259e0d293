"""The shape that an answer is asked to have, and reading an answer into it."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import BadAnswer

Model = TypeVar("Model", bound=BaseModel)


def strict_schema(model: type[BaseModel]) -> dict[str, Any]:
    """The model's schema as strict modes want it: every field required, every object closed."""
    return _closed(model.model_json_schema())


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    closed = {key: value for key, value in schema.items() if key not in ("title", "default")}
    for key in closed.keys() & {"properties", "$defs"}:
        closed[key] = {name: _closed(child) for name, child in closed[key].items()}
    if "anyOf" in closed:
        closed["anyOf"] = [_closed(child) for child in closed["anyOf"]]
    if "items" in closed:
        closed["items"] = _closed(closed["items"])
    if "properties" in closed:
        closed |= {"required": list(closed["properties"]), "additionalProperties": False}
    return closed


def without_thinking(text: str) -> str:
    """Thinking that never ends leaves nothing: a draft inside it is no answer."""
    if not text.lstrip().startswith("<think>"):
        return text
    _, closed, answer = text.rpartition("</think>")
    return answer if closed else ""


def read_answer(text: str, model: type[Model]) -> Model:
    """Models that are not held to a schema think aloud first, or wrap the JSON in a code fence."""
    text = without_thinking(text)
    try:
        return model.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        detail = f" ({where}: {first['msg']})" if where else ""
        raise BadAnswer(f"its answer is not the JSON asked for{detail}") from None
