"""Small OpenAPI documents, built around the one part that a test is about."""

from rubric.core.schema import compile_schema
from rubric.fuzzer.spec import load_data

DONE = {"204": {"description": "done"}}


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
