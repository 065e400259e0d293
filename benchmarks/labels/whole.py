"""openapi-core's view of a whole request, against the document as it was written."""

import json
import re
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from jsonschema_path import SchemaPath
from openapi_core.testing import MockRequest
from openapi_core.validation import request as core
from openapi_core.validation.request.exceptions import MissingRequestBody
from werkzeug.datastructures import MultiDict

from rubric.core.exchange import Request
from rubric.core.operation import Api, Operation
from rubric.fuzzer.spec.limits import Allowance
from rubric.fuzzer.spec.parse import parse

# It looks for label and matrix parameters under their names in a URI template.
_KEYS = ("%s", ".%s", ".%s*", ";%s", ";%s*")


class WholeRequests:
    """openapi-core, with each path under an alias so that only parameters and body are judged."""

    def __init__(self, path: Path, api: Api) -> None:
        document = parse(path.read_bytes(), path.name, Allowance(), [])
        paths = document.get("paths", {})
        self.aliases = {key: f"/judged/{number}" for number, key in enumerate(paths)}
        for item in paths.values():
            for holder in (item, *(it for it in item.values() if isinstance(it, dict))):
                holder.pop("servers", None)
        aliased = {alias: paths[key] for key, alias in self.aliases.items()}
        spec = SchemaPath.from_dict(
            {**document, "servers": [{"url": "/"}], "paths": {**paths, **aliased}}, handlers={}
        )
        version = api.dialect[:3].replace(".", "")
        self.validators = [
            getattr(core, f"V{version}Request{part}Validator")(
                spec, extra_media_type_deserializers={"application/json-patch+json": json.loads}
            )
            for part in ("Parameters", "Body")
        ]

    def fault(self, operation: Operation, request: Request) -> str:
        path, _, query = request.target.partition("?")
        form = re.sub(r"\{[^}]+\}", "([^/]+)", operation.path.split("#")[0].split("?")[0])
        names = re.findall(r"\{([^}]+)\}", operation.path)
        values = dict(zip(names, map(unquote, re.search(f"{form}$", path).groups()), strict=True))
        headers = dict(request.headers)
        mock = MockRequest(
            "http://example.invalid",
            request.method,
            self.aliases[operation.path],
            args=MultiDict(parse_qsl(query, keep_blank_values=True)),
            view_args={form % name: it for name, it in values.items() for form in _KEYS},
            headers=headers,
            cookies={
                key: unquote(it.value)
                for key, it in SimpleCookie(headers.get("Cookie", "")).items()
            },
            data=request.body,
            content_type=headers.get("Content-Type", ""),
        )
        try:
            errors = (it for each in self.validators for it in each.iter_errors(mock))
            # Its own validator of whole requests ignores the lack of an optional body too.
            error = next((it for it in errors if type(it) is not MissingRequestBody), None)
        except Exception as crash:
            return f"raised {type(crash).__name__}: {str(crash)[:100]}"
        if error is None:
            return ""
        cause = error.__cause__ or error
        detail = next(iter(getattr(cause, "schema_errors", ())), None)
        kind = f"{type(error).__name__}/{detail.validator if detail else type(cause).__name__}"
        return f"{kind}: {(detail.message if detail else str(cause))[-100:]}"
