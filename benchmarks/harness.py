"""What the benchmarks share: timing in a fresh process, and Markdown tables."""

import contextlib
import io
import multiprocessing
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def in_fresh_process(function, *arguments):
    """The function's result, and the peak resident megabytes of a process that ran only it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    result = function(*arguments)
    # Not getrusage, whose peak a child inherits from its parent.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return result, int(peak) / 1024


def whole_process(function, *arguments):
    """The seconds and peak megabytes of a process that runs only the function."""
    start = time.perf_counter()
    _, peak = in_fresh_process(function, *arguments)
    return time.perf_counter() - start, peak


def run_command(*arguments):
    """`suchlike`, in this process."""
    from suchlike.cli import main

    sys.argv[1:] = map(str, arguments)
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main()
        except SystemExit as end:
            if end.code:
                raise RuntimeError(said.getvalue()) from None


def best_time(work, budget=3.0, most=7):
    """The shortest of up to `most` runs, stopping once `budget` seconds are spent; and a result."""
    times, result = [], None
    while len(times) < most and sum(times) < budget:
        result = None  # so that two results never add to the peak
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def command_seconds(*arguments, **limits):
    """The time of a whole `suchlike` command."""
    command = [Path(sys.executable).with_name("suchlike"), *arguments]

    def run():
        done = subprocess.run(command, capture_output=True, text=True)
        assert not done.returncode, done.stderr

    return best_time(run, **limits)[0]


def print_header(*names):
    print_row(*names)
    print("|---" * len(names) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
