"""A run as a page, and what every page carries inside it: a style sheet, scripts and a policy.

The policy allows those by their hashes, and nothing else. So a template holds no `style`
attribute, event handler or script of its own.
"""

import hashlib
import json
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ...core import text
from ...core.run import Run
from .. import access, causes, content, journeys, streams
from ..distribution import Distribution
from .charts import run_charts

_HERE = Path(__file__).parent
_STYLE = "report.css"
_SCRIPTS = ("chartjs/chart.umd.min.js", "charts.js", "controls.js")
_FILTERS = ("counted", "cut", "duration", "millis", "moment", "number", "percent", "signed")


def render_html(run: Run) -> str:
    return environment().get_template("report.html").render(run_context(run))


def run_context(run: Run) -> dict[str, Any]:
    """What `run.html` needs."""
    latencies = Distribution.merge(Distribution.decode(e.histogram) for e in run.endpoints)
    errors = sum(result.errors for result in run.endpoints)
    requests = sum(result.requests for result in run.endpoints)
    return {
        "run": run,
        "charts": run_charts(run, latencies),
        "p50": latencies.quantile(0.5) if latencies.size else None,
        "p95": latencies.quantile(0.95) if latencies.size else None,
        "errors": errors,
        "error_pct": 100 * errors / requests if requests else None,
    }


@cache
def environment(*folders: Path) -> Environment:
    """The report's templates, and those in `folders`, which may extend them."""
    templates = Environment(
        loader=FileSystemLoader([*folders, _HERE / "templates"]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {name: getattr(text, name) for name in _FILTERS}
    templates.filters |= {"thousands": "{:,}".format, "pretty": _pretty}
    templates.globals |= {
        "access": access,
        "causes": causes,
        "content": content,
        "journeys": journeys,
        "streams": streams,
        "policy": policy(),
        "style": _asset(_STYLE),
        "scripts": [_asset(name) for name in _SCRIPTS],
    }
    return templates


@cache
def policy() -> str:
    """The Content Security Policy."""
    scripts = " ".join(map(_hash, _SCRIPTS))
    return (
        f"default-src 'none'; style-src {_hash(_STYLE)}; script-src {scripts}; img-src data:;"
        " base-uri 'none'; form-action 'self'"
    )


def _asset(name: str) -> Markup:
    return Markup((_HERE / "static" / name).read_text(encoding="utf-8"))


def _hash(name: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode()}'"


def _visible(value: object) -> object:
    """Autoescaping stops markup; this shows the control characters that it lets through."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.plain(value, lines=True)
    return value


def _pretty(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(
        value, indent=2 if isinstance(value, dict) else None, ensure_ascii=False, default=str
    )
