"""Filling the service's own pages."""

from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from voisin_service.addresses import address

# A page escapes users' text; this is the second guard.
NO_SCRIPTS = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'"

_templates = Environment(
    loader=PackageLoader("voisin_service.routes"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def page(name: str, status: int = 200, policy: str = NO_SCRIPTS, **values: Any) -> HTMLResponse:
    """No other site may frame it, and so trick a person into pressing its buttons."""
    text = _templates.get_template(f"{name}.html").render(address=address, **values)
    headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
    return HTMLResponse(text, status, headers)
