"""Small OpenAPI documents, built around the one part that a test is about."""

import json
import os

from rubric.core.schema import compile_schema
from rubric.fuzzer.spec.document import read_document
from rubric.fuzzer.spec.limits import too_deep

DONE = {"204": {"description": "done"}}


def load_data(data):
    """A document that is already in memory. Its references count from the working folder."""
    try:
        text = json.dumps(data, default=str)
    except RecursionError:
        raise too_deep("The document") from None
    return read_document(text.encode(), os.path.abspath("openapi.json"), "The document").api


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def document(paths, version="3.0.3", **top):
    key = "swagger" if version == "2.0" else "openapi"
    return {key: version, "info": {"title": "Test", "version": "1"}, "paths": paths, **top}


def echo_document(schema, version="3.0.3", **schemas):
    """POST /things takes `schema` and answers with it."""
    content = {"application/json": {"schema": schema}}
    operation = {
        "requestBody": {"content": content},
        "responses": {"200": {"description": "echo", "content": content}},
    }
    return document({"/things": {"post": operation}}, version, components={"schemas": schemas})


class Echo:
    """What the loaded form of an `echo_document` accepts."""

    def __init__(self, schema, version="3.0.3", **schemas):
        self.api = load_data(echo_document(schema, version, **schemas))
        (operation,) = self.api.operations
        self.schema = operation.bodies[0].schema
        answer = operation.responses["200"].content["application/json"]
        self.takes = compile_schema(self.schema, self.api.defs, formats=False).is_valid
        self.answers = compile_schema(answer, self.api.defs, formats=False).is_valid
        # The schema stands in two places, so an inline mistake is reported for each.
        self.warnings = [text for text in self.api.warnings if ".responses." not in text]
