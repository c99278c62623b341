"""The `suchlike` command: each subcommand parses, calls the Python API and prints."""

import atexit
import gc
import io
import signal
import sys


def main() -> None:
    # Exiting by exception lets a half-written file be removed, as it is on Ctrl-C.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Imports make so many objects that searching them for garbage takes longer than a query.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        from suchlike.cli.app import run  # Here, so that an early Ctrl-C is quiet too.

        run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
