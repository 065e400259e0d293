"""One shape for every error the shop means to give."""

import json
from collections import Counter
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel


class Problem(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class Error(BaseModel):
    detail: str | list[Problem]


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {code: {"model": Error, "description": HTTPStatus(code).phrase} for code in statuses}


async def invalid_request(request: Request, error: RequestValidationError) -> Response:
    # FastAPI's own handler echoes the input, and crashes on NaN or a lone surrogate in it.
    problems = [{key: item[key] for key in Problem.model_fields} for item in error.errors()]
    return Response(json.dumps({"detail": problems}), 422, media_type="application/json")


async def single_valued_query(request: Request) -> None:
    """No parameter is an array, and FastAPI would silently take the last of several values."""
    counts = Counter(name for name, _ in request.query_params.multi_items())
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise RequestValidationError(
            [
                {"loc": ["query", name], "msg": "Give one value", "type": "repeated"}
                for name in repeated
            ]
        )
