"""A site's value at another size, otherwise as valid as it was."""

from ...core.case import ABSENT
from ...core.operation import Json
from ..values.containers import MAX_ITEMS
from ..values.hosts import reserve
from ..values.patterns import resize
from ..values.shapes import NOTHING, child
from .layout import Layout
from .sites import Site

# By type: the keywords for the least and the greatest size, and what is counted.
SIZES = {
    "string": ("minLength", "maxLength", "character"),
    "array": ("minItems", "maxItems", "item"),
    "object": ("minProperties", "maxProperties", "field"),
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sized(layout: Layout, site: Site, size: int) -> Json:
    """ABSENT when no such value is found."""
    if size < 0:
        return ABSENT
    if isinstance(site.value, str):
        # Cut or repeated, a host name could become a real one.
        text = resize(site.value, size, layout.values.scalars.fitter(site.shape))
        return ABSENT if text is None or reserve(text) != text else text
    if size > MAX_ITEMS:
        return ABSENT
    if isinstance(site.value, list):
        return _list(layout, site, size)
    return _object(layout, site, size) if isinstance(site.value, dict) else ABSENT


def _list(layout: Layout, site: Site, size: int) -> Json:
    items, distinct = site.value[:size], site.shape.get("uniqueItems")
    prefix = len(site.shape.get("prefixItems", ()))
    for variant in range(size + 12):
        if len(items) == size:
            break
        if len(items) > prefix and not distinct:
            return items + items[-1:] * (size - len(items))
        schema = child(site.shape, len(items))
        item = layout.make(schema, site.spot, variant) if variant < 12 else _next(items, variant)
        if layout.shapes.accepts(schema, item) and not (distinct and item in items):
            items.append(item)
    return items if len(items) == size else ABSENT


def _next(items: list[Json], serial: int) -> Json:
    """One more distinct item, after the pools of plausible ones have run out."""
    last = items[-1] if items else None
    if isinstance(last, str) and last:
        return f"{serial:x}{last[len(f'{serial:x}') :]}"
    return max(it for it in items if type(it) is int) + 1 if type(last) is int else last


def _object(layout: Layout, site: Site, size: int) -> Json:
    required = site.shape.get("required", ())
    keys = sorted(site.value, key=lambda key: key not in required)[:size]
    fields = {key: site.value[key] for key in keys}
    undeclared = (layout.values.containers.new_key(site.shape, at) for at in range(size + 3))
    for key in (*site.shape.get("properties", ()), *undeclared):
        schema = child(site.shape, key)
        if len(fields) < size and key not in fields and layout.shapes.flat(schema) is not NOTHING:
            fields[key] = layout.make(schema, (*site.spot, key))
    return fields if len(fields) == size else ABSENT
