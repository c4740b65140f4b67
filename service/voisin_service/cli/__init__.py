"""The `voisin` command. Each command imports what it needs, so that `--help` is quick."""

from typing import Any

import typer
from typer.core import TyperGroup

from voisin_service.cli import datasets, fit, manage, reasons, server, streams, use
from voisin_service.cli.output import fail


class _Commands(TyperGroup):
    def main(self, *arguments: Any, **options: Any) -> None:
        """Report a wrong option in one line like any other error, and not in a frame."""
        options["standalone_mode"] = False
        try:
            raise SystemExit(super().main(*arguments, **options))
        except typer.TyperException as error:
            fail(error.format_message(), error.exit_code)


app = typer.Typer(
    cls=_Commands,
    help="Predictions by local averaging and convex aggregation, over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (server, fit, use, reasons, datasets, manage):
    app.add_typer(group.app)
app.add_typer(streams.app, name="streams")
