"""GET /openapi.json: what the caller can use."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.openapi.utils import get_openapi
from fastapi.responses import JSONResponse

from ..callers import given_key
from ..service import Served
from ..verify.document import DOCUMENT_PATH, document
from . import api

router = APIRouter()


@router.get(DOCUMENT_PATH)
def openapi(request: Request, service: Served) -> JSONResponse:
    """A key sees the packs in its scope. A reader of the dashboard sees them all there anyway."""
    key = service.keys.find(given_key(request.headers))
    key = None if key is None or key.revoked_at else key
    gates = service.gates if key is None or key.dashboard else service.gates_for(key)
    at_hand = service.packs.at_hand(key) if key and key.org else []
    described = document(
        gates, [it.name for it in at_hand if it.published and key and key.may_use(it.name)]
    )
    if key.org if key else service.orgs.all():
        _add_workspace(described)
    return JSONResponse(described)


def _add_workspace(described: dict[str, Any]) -> None:
    workspace = get_openapi(title="Workspace", version="1", routes=api.router.routes)
    for operations in workspace["paths"].values():
        for operation in operations.values():
            operation["security"] = [{"key": []}, *operation.get("security", [])]
    described["paths"] |= workspace["paths"]
    described["components"]["schemas"] |= workspace["components"]["schemas"]
