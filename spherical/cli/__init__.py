"""The ``spherical`` command. Each command imports what it needs, so that ``--help`` is quick."""

import typer

from spherical.cli import data, hub, models, runs
from spherical.errors import exit_on_error
from spherical.startup import collect_rarely

app = typer.Typer(
    help="Train, compare and audit rotation-equivariant networks on the sphere.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

app.command()(runs.init)
app.command()(data.inspect)
app.command()(models.predict)
app.command()(models.evaluate)
app.command()(models.audit)
app.command()(models.export)
app.command()(hub.fetch)
app.command()(runs.sweep)
app.command()(runs.compare)
app.command()(runs.study)


def main() -> None:
    collect_rarely()
    with exit_on_error():
        app(prog_name="spherical")
