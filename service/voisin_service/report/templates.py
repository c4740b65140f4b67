"""Filling a page. Each extends base.html, and takes its macros from parts.html."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from voisin_service.figures import counted, number, percent

_pages = Environment(
    loader=PackageLoader("voisin_service.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.filters |= {"number": number, "percent": percent, "counted": counted}


def render(name: str, title: str, **values: Any) -> str:
    return _pages.get_template(name).render(title=title, **values)
