"""A model's report: one HTML page that needs no other file, and runs no script."""

from voisin_service.report.page import render_report

__all__ = ["render_report"]
