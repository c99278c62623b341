"""The list of subcommands, and the one place where a fault becomes an exit status."""

import sys
from pkgutil import resolve_name
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from suchlike import progress
from suchlike.cli.queries import TakesNegativeIds, commands
from suchlike.cli.terminal import TerminalReporter, say, show
from suchlike.core import resources
from suchlike.core.errors import InputError
from suchlike.core.urls import hide_passwords

_COMMANDS: dict[str, Any] = {  # in the order of the help; all but the shelves' load on need
    "demo": "demo.command:demo",
    "fit": "fit:fit",
    **commands(),
    "export": "export:export",
    "update": "update:update",
    "serve": "serve:serve",
    "results": "live:results",
    "info": "info:info",
    "evaluate": "evaluate:evaluate",
    "compare": "evaluate:compare",
    "measures": "measures:measures",
    "rank": "rank:app",
    "fm": "fm:app",
}


class _HidesPasswords(TyperGroup):
    """A usage error quotes the argument at fault, which may be a database's URL."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:
            error.message = hide_passwords(error.message)
            raise


def _app(arguments: list[str]) -> typer.Typer:
    """With only the subcommand that is named, since building them all takes 30 ms."""
    app = typer.Typer(
        callback=_options,
        cls=_HidesPasswords,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in _COMMANDS.keys() & arguments[:1] or _COMMANDS:
        if callable(command := _COMMANDS[name]):
            app.command(name, cls=TakesNegativeIds)(command)
        elif isinstance(command := resolve_name(f"suchlike.cli.{command}"), typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"suchlike {version('suchlike')}")
        raise typer.Exit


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
            _app(arguments)(arguments, prog_name="suchlike")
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
