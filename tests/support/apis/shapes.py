"""Schemas, checking a body against one, and wrappers."""

import re

from support.tiny import FLAG, NUMBER, TEXT, fields

_TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


class Refusal(Exception):
    def __init__(self, status, message):
        self.answer = status, {"error": message}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def query(name, schema, required=False):
    return {"name": name, "in": "query", "required": required, "schema": schema}


def checked(schema, value, name="body"):
    """The value without the fields that the schema does not know."""
    if type(value) is not _TYPES[schema["type"]]:
        raise Refusal(422, f"{name} must be of type {schema['type']}")
    if isinstance(value, dict):
        if missing := [key for key in schema.get("required", ()) if key not in value]:
            raise Refusal(422, f"{missing[0]} is required")
        known = schema["properties"].items()
        return {key: checked(part, value[key], key) for key, part in known if key in value}
    if isinstance(value, list):
        if len(value) < schema.get("minItems", 0):
            raise Refusal(422, f"{name} must not be empty")
        return [checked(schema["items"], item, name) for item in value]
    if value not in schema.get("enum", [value]):
        raise Refusal(422, f"{name} must be one of {schema['enum']}")
    if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
        raise Refusal(422, f"{name} must match the pattern {schema['pattern']}")
    if isinstance(value, str) and len(value) > schema.get("maxLength", 1000):
        raise Refusal(422, f"{name} is too long")
    return value


def wrapped(wrapper, noun, value, **beside):
    if wrapper == "envelope":
        return {"code": 200, "message": "ok", "result": value, **beside}
    return {noun if wrapper == "noun" else wrapper: value, **beside} if wrapper else value


def schema_of(value):
    """The schema that a team would write for answers like this one."""
    if isinstance(value, dict):
        return fields(**{key: schema_of(part) for key, part in value.items()})
    if isinstance(value, list):
        return array(schema_of(value[0]) if value else {})
    return {str: TEXT, int: NUMBER, bool: FLAG}.get(type(value), {})
