"""One JSON text against one schema."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

from jsonschema_rs import ValidationError, Validator

from .case import Spot
from .demand import Demand, demand_at
from .operation import Schema
from .schema import compile_schema, compile_text_schema

_LONGEST_MESSAGE = 200


@dataclass(frozen=True)
class SchemaMiss:
    where: str  # a path into the body, with list positions as `*`, so that equal faults group
    keyword: str
    message: str
    demand: Demand | None = field(default=None, compare=False)

    @property
    def kind(self) -> str:
        return f"{self.keyword} {self.where}"


class BodyCheck:
    """One schema, against JSON text."""

    def __init__(self, schema: Schema, defs: Mapping[str, Schema]) -> None:
        self._schema, self._defs = schema, defs
        self._demands: dict[Spot, Demand | None] = {}
        # The quick test. It raises ValueError for text that it cannot read; `miss` settles those.
        self.accepts: Callable[[bytes], bool] = compile_text_schema(schema, defs).is_valid

    @cached_property
    def _validator(self) -> Validator:
        return compile_schema(self._schema, self._defs, formats=False)

    def miss(self, body: bytes) -> SchemaMiss | None:
        try:
            if self.accepts(body):
                return None
        except (ValueError, RecursionError):
            pass
        try:
            value = json.loads(body, parse_constant=_refuse_constant)
        except RecursionError:
            return None
        except ValueError as error:
            state = f"not JSON: {error}" if body else "empty"
            return SchemaMiss("", "json", f"the body is {state}")
        try:
            self._validator.validate(value)
        except ValidationError as error:
            way = tuple(error.evaluation_path)
            if way not in self._demands:
                self._demands[way] = demand_at(self._schema, self._defs, way)
            return _described(error, self._demands[way])
        except ValueError:  # JSON that the validator cannot read, such as a lone surrogate
            pass
        return None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _described(error: ValidationError, demand: Demand | None) -> SchemaMiss:
    steps = ("[*]" if isinstance(key, int) else f".{key}" for key in error.instance_path)
    keyword = str(error.schema_path[-1]) if error.schema_path else "schema"
    # A long message quotes the value. Cutting it could leave half a secret that no redactor knows.
    short = len(error.message) <= _LONGEST_MESSAGE
    message = error.message if short else f"the value does not meet the schema's `{keyword}`"
    return SchemaMiss("".join(steps).removeprefix("."), keyword, message, demand)
