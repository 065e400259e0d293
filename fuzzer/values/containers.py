"""Objects and arrays, put together from parts that the caller knows how to make."""

from collections.abc import Callable

from ...core.case import ABSENT, dig
from ...core.operation import Json, Schema
from .merge import Shape, clauses
from .shapes import Shapes, child, members
from .wish import Wish

MAX_ITEMS = 2000  # the longest array, or widest object, made to meet or pass a bound


class Containers:
    """`make` gives a part, or ABSENT. `make_whole` starts afresh, from a name and a variant."""

    def __init__(
        self,
        shapes: Shapes,
        make: Callable[[Schema, Wish], Json],
        make_whole: Callable[[Schema, str, int], Json],
    ) -> None:
        self._shapes = shapes
        self._make = make
        self._make_whole = make_whole

    def object(self, shape: Shape, wish: Wish) -> Json:
        value = self._fields(shape, wish, {})
        for _ in range(3):  # what one condition adds may trigger another
            settled = shape if value is ABSENT else self._shapes.settle(shape, value)
            if settled is shape or self._shapes.accepts(shape, value):
                break
            value = self._fields(settled, wish, value)
        return value

    def _fields(self, shape: Shape, wish: Wish, kept: dict[str, Json]) -> Json:
        declared, required = shape.get("properties", {}), shape.get("required", ())
        fewest = min(shape.get("minProperties", 0), MAX_ITEMS)
        most = shape.get("maxProperties", MAX_ITEMS)
        if wish.full and not declared:
            fewest = max(fewest, min(most, 1))
        value: dict[str, Json] = {}

        def add(key: str) -> bool:
            if key not in value:
                schema = child(shape, key)
                if key in kept and self._shapes.accepts(schema, kept[key]):
                    made = kept[key]
                else:
                    made = self._make(
                        schema, wish._replace(name=key, sample=dig(wish.sample, (key,)))
                    )
                if made is ABSENT:
                    return False
                value[key] = made
                for needed in shape.get("dependentRequired", {}).get(key, ()):
                    add(needed)
            return True

        lacking = [key for key in required if not add(key)]
        if lacking and wish.strict:
            return ABSENT
        for key in (*kept, *declared):
            wanted = key in kept or (wish.full and wish.budget.optional_fields > 0)
            wanted = wanted or (wish.chosen and self._is_tag(declared[key]))
            if len(value) < (most if wanted else fewest) and key not in value:
                wish.budget.optional_fields -= 1
                add(key)
        for number in range(fewest + 3 if len(value) < fewest else 0):
            if len(value) < fewest:
                add(self.new_key(shape, number))
        return value

    def _is_tag(self, schema: Schema) -> bool:
        """Servers tell branches apart by a constant field, even one that is called optional."""
        return len(members(self._shapes.flat(schema)) or ()) == 1

    def new_key(self, shape: Shape, number: int) -> str:
        """A name for a property that the shape allows but does not declare."""
        patterns = list(shape.get("patternProperties", ()))
        if not patterns and "propertyNames" not in shape:
            return f"key{number + 1}"

        def work_out() -> Schema:
            names = {"type": "string", "allOf": [shape.get("propertyNames", True)]}
            return {**names, "anyOf": [{"pattern": it} for it in patterns]} if patterns else names

        return str(self._make_whole(self._shapes.remember("keys", shape, work_out), "", number))

    def array(self, shape: Shape, wish: Wish) -> Json:
        fewest = min(shape.get("minItems", 0), MAX_ITEMS)
        needed = [
            clause["contains"]
            for clause in clauses(shape, "contains")
            for _ in range(min(clause.get("minContains", 1), MAX_ITEMS))
        ]
        start = len(shape.get("prefixItems", ()))
        count = max(fewest, start + len(needed), 1 + (wish.variant % 3 == 2))
        items: list[Json] = []
        for index in range(min(int(count), int(shape.get("maxItems", MAX_ITEMS)))):
            schema = child(shape, index)
            if 0 <= index - start < len(needed):
                schema = self._shapes.joined(self._shapes.flat(schema), needed[index - start])
            item = self._item(schema, wish, items, distinct=shape.get("uniqueItems", False))
            if item is ABSENT:
                break
            items.append(item)
        return ABSENT if len(items) < fewest and wish.strict else items

    def _item(self, schema: Schema, wish: Wish, others: list[Json], distinct: bool) -> Json:
        for tries in range(12 if distinct else 1):
            variant, full = wish.variant + len(others) + tries, wish.full or tries > 5
            sample = dig(wish.sample, (len(others),))
            item = self._make(schema, wish._replace(variant=variant, full=full, sample=sample))
            if not distinct or item not in others:
                return item
        return ABSENT
