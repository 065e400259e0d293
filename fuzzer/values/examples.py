"""A document's example, made safe to send."""

from ...core.operation import Json, Schema
from .hosts import reserve
from .meanings import text_meaning
from .shapes import NOTHING, Shapes, child, members


def made_safe(shapes: Shapes, schema: Schema, name: str, example: Json) -> Json:
    """The example with reserved hosts, and without the properties that a request may not hold."""
    if not isinstance(example, str | list | dict):
        return example
    shape = shapes.select(schema, example)
    if example in (members(shape) or ()):
        return example  # the schema allows nothing else
    if isinstance(example, str):
        return reserve(example, is_host=text_meaning(shape, name) in ("host", "url", "email"))
    if isinstance(example, list):
        return [made_safe(shapes, child(shape, at), name, item) for at, item in enumerate(example)]
    return {
        reserve(key): made_safe(shapes, child(shape, key), key, item)
        for key, item in example.items()
        if shapes.flat(child(shape, key)) is not NOTHING
    }
