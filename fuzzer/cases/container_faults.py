"""Lists and objects that each break one constraint on what they hold together."""

from collections.abc import Iterator

from ..values.merge import clauses
from ..values.shapes import NOTHING, child
from .edges import UNKNOWN_FIELD, Change, shown
from .layout import Layout
from .sites import Site


def list_faults(layout: Layout, site: Site) -> Iterator[Change]:
    items, shape = site.value, site.shape
    if not isinstance(items, list):
        return
    if shape.get("uniqueItems") and items:
        room = len(items) < shape.get("maxItems", len(items) + 1)
        yield "holds the same item twice", [*(items if room else items[:-1]), items[0]]
    if "prefixItems" in shape and layout.shapes.flat(child(shape, len(items))) is NOTHING:
        yield "has an item past the end of its tuple", [*items, "text"]
    for clause in clauses(shape, "contains"):
        wanted = [it for it in items if layout.shapes.accepts(clause["contains"], it)]
        rest = [it for it in items if it not in wanted]
        yield (
            "has too few of the items that it must contain",
            rest + wanted[1:][: clause.get("minContains", 1) - 1],
        )
        if "maxContains" in clause and clause["maxContains"] < 100:
            yield (
                "has too many of one kind of item",
                rest + wanted[:1] * (clause["maxContains"] + 1),
            )


def object_faults(layout: Layout, site: Site) -> Iterator[Change]:
    fields, shape = site.value, site.shape
    if not isinstance(fields, dict):
        return
    if layout.shapes.flat(child(shape, UNKNOWN_FIELD)) is NOTHING:
        yield "has a field that is not allowed", {**fields, UNKNOWN_FIELD: "x"}
    for cause, partners in shape.get("dependentRequired", {}).items():
        whole = {
            key: layout.make(child(shape, key), (*site.spot, key)) for key in (cause, *partners)
        }
        for partner in partners:
            rest = {key: it for key, it in (whole | fields).items() if key != partner}
            yield f"has {shown(cause)} without {shown(partner)}, which must go with it", rest
    if "propertyNames" in shape:
        keys = (
            it
            for it in ("!", "a", "a" * 300)
            if not layout.shapes.accepts(shape["propertyNames"], it)
        )
        if key := next(keys, ""):
            value = layout.make(child(shape, key), (*site.spot, key))
            yield f"has a field named {shown(key)}, which is not allowed", {**fields, key: value}
    if "oneOf" in layout.shapes.flat(site.schema):
        for other in layout.shapes.branches(site.schema)[:4]:
            extra = layout.make(other, site.spot)
            if isinstance(extra, dict) and layout.shapes.accepts(
                other, both := {**extra, **fields}
            ):
                yield "fits two forms at once, where only one is allowed", both
