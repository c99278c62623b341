"""The `suchlike` command: each subcommand parses, calls the Python API and prints."""

import atexit
import gc
import io
import signal
import sys
from contextlib import suppress


def main() -> None:
    # Exiting by exception lets a half-written file be removed, as it is on Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Numba's import makes so many objects that searching them for garbage takes a quarter second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        if not _showed_shelves(sys.argv[1:]):
            from suchlike.cli.app import run  # Here, so that an early Ctrl-C is quiet too.

            run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)


def _showed_shelves(arguments: list[str]) -> bool:
    """Answers a bare `similar MODEL ID...` without Typer, which takes longer to load than that.

    On any fault it gives up, so that the full command meets the fault and explains it.
    """
    if len(arguments) < 3 or arguments[0] != "similar" or any(a[:1] == "-" for a in arguments):
        return False
    from suchlike import InputError, load, progress
    from suchlike.cli.results import tables
    from suchlike.cli.terminal import TerminalReporter

    with suppress(InputError, OSError), progress.reporting_to(TerminalReporter()):
        model = load(arguments[1])
        print(tables(model, "items", {id: model.similar(id) for id in arguments[2:]}), flush=True)
        return True
    return False
