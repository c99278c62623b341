"""Time and peak memory of whole commands on a seeded Parquet log, and on one ten times as long.

    uv run python benchmarks/scale.py
    uv run python benchmarks/scale.py --shapes shop --steps cosine update --logs /tmp/logs

`cosine` and `default` are fits. `export` writes every shelf of the cosine model. The other steps
each update a copy of it:

- `update` adds 1 % more events, which fall on 1 % of the items and users, at any time;
- `later` adds 1 % more that follow the log and are spread like its own;
- `hourly` adds 0.01 % more of those.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from harness import in_fresh_process, print_header, print_row, run_command, whole_process

SHAPES = "movielens", "shop"
STEPS = "cosine", "default", "export", "update", "later", "hourly"


def kept(path, write, *arguments):
    """The log at a path, which is written if it is not there."""
    if not path.exists():
        draft = path.with_suffix(".draft")
        in_fresh_process(write, draft, *arguments)
        draft.rename(path)
    return path


def _write(path, events, shape, seed, ids):
    from logs import write_log  # not at the top, which each timed process imports

    write_log(path, events, shape, seed, text_ids=ids == "text")


def _write_later(*arguments):
    from logs import write_later

    write_later(*arguments)


def kept_logs(folder, events, shape, ids):
    """The log, and the new events of each step that updates."""
    log, new = (
        kept(Path(folder) / f"{shape}-{ids}-{size}-{seed}", _write, size, shape, seed, ids)
        for seed, size in enumerate([events, events // 100])
    )
    return log, {"update": new} | {
        step: kept(log.with_name(f"{log.name}-{step}"), _write_later, log, events // share)
        for step, share in (("later", 100), ("hourly", 10_000))
    }


def measure(steps, logs, events, shape, ids):
    """Each step's seconds and peak megabytes."""
    log, new = kept_logs(logs, events, shape, ids)
    with tempfile.TemporaryDirectory() as folder:
        model, copy = f"{folder}/cosine.model", f"{folder}/updated.model"
        commands = {
            "cosine": ["fit", log, "-o", model, "--measure", "cosine"],
            "default": ["fit", log, "-o", f"{folder}/default.model"],
            "export": ["export", model, "-o", f"{folder}/shelves.parquet"],
            **{step: ["update", copy, path] for step, path in new.items()},
        }
        results = {}
        for step in steps:
            if step in new:
                shutil.copy(model, copy)
                os.sync()
            results[step] = whole_process(run_command, *commands[step])
        return results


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
