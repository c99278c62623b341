"""The list of subcommands, and the one place where a fault becomes an exit status."""

import os
import sys
from pkgutil import resolve_name
from typing import Any, NoReturn

import click

from suchlike import progress
from suchlike.cli.declare import InOrder, as_command
from suchlike.cli.queries import TakesNegativeIds, commands
from suchlike.cli.terminal import TerminalReporter, say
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


class _Main(InOrder):
    """Builds only the subcommand that is named, since building them all takes 30 ms."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (command := _COMMANDS.get(cmd_name)) is None:
            return None
        if callable(command):
            if "numpy" not in sys.modules:  # One query has no use for threads that take 30 ms.
                os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
            return as_command(command, cmd_name, TakesNegativeIds)
        command = resolve_name(f"suchlike.cli.{command}")
        return command if isinstance(command, click.Group) else as_command(command, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # It quotes the argument at fault, which may be a database's URL.
            if (hidden := hide_passwords(error.format_message())) == error.format_message():
                raise
            raise click.UsageError(hidden, error.ctx) from None
        except KeyboardInterrupt:
            sys.exit(130)


@click.group(
    cls=_Main,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="suchlike", message="%(prog)s %(version)s")
def _main() -> None:
    """Similar items, similar users and recommendations from your own event log."""


def run(arguments: list[str]) -> None:
    resources.limit_libraries(None)
    try:
        with progress.reporting_to(TerminalReporter()):
            _main(arguments, prog_name="suchlike")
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
