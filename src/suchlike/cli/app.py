"""The list of subcommands, and the one place where a fault becomes an exit status."""

import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from suchlike import progress
from suchlike.cli import fm, rank
from suchlike.cli.demo.command import demo
from suchlike.cli.evaluate import compare, evaluate
from suchlike.cli.export import export
from suchlike.cli.fit import fit
from suchlike.cli.info import info
from suchlike.cli.live import results
from suchlike.cli.measures import measures
from suchlike.cli.queries import TakesNegativeIds, commands
from suchlike.cli.serve import serve
from suchlike.cli.terminal import TerminalReporter, say, show
from suchlike.cli.update import update
from suchlike.core import resources
from suchlike.core.errors import InputError
from suchlike.core.urls import hide_passwords


class _HidesPasswords(TyperGroup):
    """A usage error quotes the argument at fault, which may be a database's URL."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            error.message = hide_passwords(error.message)
            raise


app = typer.Typer(
    cls=_HidesPasswords,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(fit)
for _name, _command in commands().items():
    app.command(_name, cls=TakesNegativeIds)(_command)
app.command()(export)
app.command()(update)
app.command()(serve)
app.command()(results)
app.command()(info)
app.command()(evaluate)
app.command()(compare)
app.command()(measures)
app.add_typer(rank.app, name="rank")
app.add_typer(fm.app, name="fm")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"suchlike {version('suchlike')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Similar items, similar users and recommendations from your own event log."""


def run(arguments: list[str]) -> None:
    resources.limit_libraries(None)
    try:
        with progress.reporting_to(TerminalReporter()):
            app(arguments, prog_name="suchlike")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}.")
    except MemoryError:
        _fail("Memory ran out. Allow more, or ask for less: a smaller -k or -n, or fewer events.")


def _fail(message: str) -> NoReturn:
    say(f"Error: {hide_passwords(message)}")
    sys.exit(2)
