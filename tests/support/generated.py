"""The cases of one operation, written as its parameters or its body."""

from itertools import islice

from rubric.core.case import Tier
from rubric.fuzzer.cases import CaseMaker
from support.documents import DONE, document, load_data


def cases_of(
    operation, path="/things", method="post", version="3.1.0", seed=1, fixed=(), **schemas
):
    paths = {path: {method: {"responses": DONE, **operation}}}
    api = load_data(document(paths, version, components={"schemas": schemas}))
    return CaseMaker(api, seed, frozenset(fixed)).of(api.operations[0])


def body_cases(schema, media_type="application/json", encoding=None, **options):
    content = {media_type: {"schema": schema, "encoding": encoding or {}}}
    return cases_of({"requestBody": {"required": True, "content": content}}, **options)


def parameter_cases(location, schema, name="color", version="3.1.0", **more):
    parameter = {"name": name, "in": location, "required": True, "schema": schema, **more}
    if "content" in more:
        del parameter["schema"]
    path = f"/things/{{{name}}}" if location == "path" else "/things"
    return cases_of({"parameters": [parameter]}, path, "get", version)


def fields(required=True, /, **properties):
    return {"type": "object", "properties": properties, "required": list(properties) * required}


def every_case(cases, most=400):
    """The happy tier, then the systematic and the hostile cases around the first start."""
    base = cases.starts()[0]
    further = (*islice(cases.changes(base), most), *islice(cases.hostile(base), most))
    return [*cases.tier(Tier.HAPPY), *further]
