"""Time and peak memory of whole commands on a seeded Parquet log, and on one ten times as long.

    uv run python benchmarks/scale.py
    uv run python benchmarks/scale.py --shapes shop --steps cosine export --logs /tmp/logs

`cosine` and `default` are fits. `export` writes every shelf of the cosine model, and `update` adds
1 % more events to it.
"""

import argparse
import tempfile
from pathlib import Path

from harness import in_fresh_process, print_header, print_row, run_command, whole_process

SHAPES = "movielens", "shop"
STEPS = "cosine", "default", "export", "update"


def kept_log(folder, events, shape, seed, ids):
    path = Path(folder) / f"{shape}-{ids}-{events}-{seed}"
    if not path.exists():
        draft = path.with_suffix(".draft")
        in_fresh_process(_write, draft, events, shape, seed, ids)
        draft.rename(path)
    return path


def _write(path, events, shape, seed, ids):
    from logs import write_log  # not at the top, which each timed process imports

    write_log(path, events, shape, seed, text_ids=ids == "text")


def measure(steps, logs, events, shape, ids):
    """Each step's seconds and peak megabytes."""
    log, new = kept_log(logs, events, shape, 0, ids), kept_log(logs, events // 100, shape, 1, ids)
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/cosine.model"
        commands = {
            "cosine": ["fit", log, "-o", model, "--measure", "cosine"],
            "default": ["fit", log, "-o", f"{folder}/default.model"],
            "export": ["export", model, "-o", f"{folder}/shelves.parquet"],
            "update": ["update", model, new],
        }
        return {step: whole_process(run_command, *commands[step]) for step in steps}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--ids", choices=["text", "integer"], default="text")
    parser.add_argument("--events", type=int, default=10_000_000, help="of the shorter log")
    parser.add_argument("--logs", help="a folder in which to keep the logs for later runs")
    options = parser.parse_args()
    wanted = {*options.steps, *["cosine"] * (set(options.steps) != {"default"})}
    steps, sizes = sorted(wanted, key=STEPS.index), (options.events, 10 * options.events)

    with tempfile.TemporaryDirectory() as folder:
        measure(steps, folder, 50_000, "shop", options.ids)  # compiles the kernels
        print_header("Log", "Step", *(f"{size:,} events" for size in sizes), "Time", "Memory")
        for shape in options.shapes:
            short, long = (
                measure(steps, options.logs or folder, size, shape, options.ids) for size in sizes
            )
            for step in steps:
                print_row(
                    shape,
                    step,
                    *(f"{run[step][0]:.1f} s, {run[step][1]:,.0f} MB" for run in (short, long)),
                    *(f"{b / a:.1f}x" for a, b in zip(short[step], long[step], strict=True)),
                )


if __name__ == "__main__":
    main()
