"""`rubric run` against a `raw_server`, with a document to match."""

import json
from pathlib import Path

from support.cli import rubric
from support.documents import DONE, document


def _json(schema):
    return {"content": {"application/json": {"schema": schema}}}


def _object(name, schema):
    return {"type": "object", "required": [name], "properties": {name: schema}}


READ = {"get": {"responses": {"200": {"description": "done", **_json({"type": "object"})}}}}
# What `support.plans.Store` serves.
THINGS = {
    "/things": {
        "post": {
            "requestBody": {"required": True, **_json(_object("name", {"type": "string"}))},
            "responses": {
                "201": {"description": "made", **_json(_object("id", {"type": "integer"}))}
            },
        }
    },
    "/things/{id}": {
        "delete": {
            "parameters": [
                {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
            ],
            "responses": DONE,
        }
    },
}


def arguments(url, flags="", paths=("/a",), command="run"):
    """`paths` is a document's, or a list of those that take a GET."""
    paths = paths if isinstance(paths, dict) else dict.fromkeys(paths, READ)
    Path("api.json").write_text(json.dumps(document(paths)))
    # A busy machine must not fail a gate that the test is not about.
    lenient = [] if "--p95-threshold" in flags else ["--p95-threshold", "20000"]
    return [command, url, "--spec", "api.json", "--output", "report.json", *lenient, *flags.split()]


class Loaded:
    def __init__(self, code, text):
        self.code = code
        self.text = " ".join(text.split())
        assert code != 2 and "Traceback" not in text, text
        self.report = json.loads(Path("report.json").read_text())
        self.summary = self.report["summary"]
        self.endpoints = {result["endpoint"]: result for result in self.report["endpoints"]}
        self.measured = self.summary["total_requests"]
        self.sent = self.measured + sum(self.summary[f"{n}_requests"] for n in ("setup", "cleanup"))


def load(url, flags="", paths=("/a",), command="run"):
    result = rubric(*arguments(url, flags, paths, command))
    return Loaded(result.code, result.text)
