"""The `voisin` command. Each command imports what it needs, so that `--help` is quick."""

import typer

from voisin_service.cli import server

app = typer.Typer(
    help="Predictions by local averaging and convex aggregation, over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(server.app)
