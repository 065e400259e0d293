"""Rendering a dashboard page. Its templates extend `dashboard.html`."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse

from ..reports.history import History
from ..reports.html.pages import environment

_TEMPLATES = Path(__file__).parent / "templates"


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    html = environment(_TEMPLATES).get_template(template).render(context, nav=request.app.state.nav)
    return HTMLResponse(html, status)


def _history(request: Request) -> History:
    history: History = request.app.state.history
    return history


Stored = Annotated[History, Depends(_history)]
