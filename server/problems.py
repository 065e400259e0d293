"""An error, in the form that its caller reads: JSON, an OCI error or a page."""

import logging

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from ..core.errors import RubricError, UsageError
from ..core.text import cut, plain
from .access import RefusedError
from .dashboard import page
from .routes import api, oci, pages
from .verify.document import KEY_HEADER

_NOT_VALID = "A part of it is missing, or is not the number that it should be."


def problem(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    is_api, is_oci = path.startswith(f"{api.PREFIX}/"), path.startswith(f"{oci.PREFIX}/")
    is_shared = is_api or is_oci or path.startswith((pages.PREFIX, pages.CATALOGUE))
    refusal = _as_refusal(error, is_api, is_shared)
    status, said = refusal.status, plain(f"{refusal.message} {refusal.hint}".strip())
    response: Response
    if is_oci:
        response = oci.refusal(path, status, said)
    elif is_api:
        challenge = {"WWW-Authenticate": f'ApiKey header="{KEY_HEADER}"'} if status == 401 else {}
        response = JSONResponse({"detail": said}, status, challenge)
    else:
        hint = refusal.hint if status != 401 else "Give it as the password, with any user name."
        context = {"message": refusal.message, "hint": hint, "is_shared": is_shared}
        response = page(request, "problem.html", status, **context)
        if status == 401:
            response.headers["WWW-Authenticate"] = 'Basic realm="Rubric workspace", charset="UTF-8"'
    response.headers.update(refusal.headers)
    return response


def _as_refusal(error: Exception, is_api: bool, is_shared: bool) -> RefusedError:
    if isinstance(error, RefusedError):
        return error
    if isinstance(error, RubricError) and is_shared:  # its words may name the operator's files
        logging.getLogger(__name__).error("%s %s", error.message, error.hint)
        return RefusedError(503, "The server's store cannot be used. See its log.")
    if isinstance(error, RubricError):
        return RefusedError(
            404 if isinstance(error, UsageError) else 500, error.message, error.hint
        )
    if isinstance(error, HTTPException):
        return RefusedError(error.status_code, error.detail, "", dict(error.headers or {}))
    if is_api and isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:])) or "The body, as application/json"
        return RefusedError(422, f"{cut(place, 100)}: {first['msg']}.")
    return RefusedError(400, "This address is not valid.", _NOT_VALID)
