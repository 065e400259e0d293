"""The dashboard's pages for packs and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from ..pages import page
from .audit import RECENT_CALLS
from .service import Served

_PAGE_SIZE = 100

router = APIRouter()


@router.get("/packs")
def packs(request: Request, service: Served) -> Response:
    names = sorted({*service.gates, *service.audit.decided_packs()})
    figures = {name: service.audit.figures(name) for name in names}
    return page(request, "packs.html", figures=figures, served=service.gates, recent=RECENT_CALLS)


@router.get("/audit")
def audit(
    request: Request,
    service: Served,
    pack: str = "",
    before: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
) -> Response:
    calls = service.audit.calls(_PAGE_SIZE + 1, pack_id=pack or None, before=before)
    return page(
        request,
        "audit.html",
        calls=calls[:_PAGE_SIZE],
        older=calls[_PAGE_SIZE - 1].id if len(calls) > _PAGE_SIZE else None,
        pack=pack,
        key_names={key.id: key.name for key in service.keys.all()},
    )
