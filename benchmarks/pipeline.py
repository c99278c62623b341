"""From a 10 M-row CSV with text ids to a saved model, beside pandas + similaripy; then queries.

    uv run --group peers python benchmarks/pipeline.py

Each side is timed as a whole process, imports included.
"""

import argparse
import tempfile
import timeit
from pathlib import Path

from harness import (
    command_seconds,
    in_fresh_process,
    print_header,
    print_row,
    run_command,
    whole_process,
)


def write_log(shape, scale, path):
    import matrices
    import numpy as np
    import polars as pl

    events, rng = matrices.SEEDED[shape](scale).tocoo(), np.random.default_rng(0)
    frame = pl.DataFrame({"user": events.col, "item": events.row, "rating": events.data})
    frame = frame[rng.permutation(len(frame))[: round(10_000_000 * scale)]]
    frame.select(
        user_id=pl.format("customer-{}", "user"),
        item_id=pl.format("SKU-{}", "item"),
        rating="rating",
        timestamp=1_600_000_000 + rng.integers(10**8, size=len(frame)),
    ).write_csv(path)
    return frame["item"][0]


def theirs(log, model):
    import numpy as np
    import pandas as pd
    import similaripy
    from scipy import sparse

    frame = pd.read_csv(log, usecols=["user_id", "item_id", "rating"])
    (user, users), (item, items) = pd.factorize(frame["user_id"]), pd.factorize(frame["item_id"])
    matrix = sparse.csr_array((frame["rating"].to_numpy(np.float32), (item, user)))
    top = similaripy.cosine(matrix, k=101, verbose=False, format_output="csr", num_threads=2)
    ids = {"users": users.to_numpy(str), "items": items.to_numpy(str)}
    np.savez(model, indptr=top.indptr, indices=top.indices, scores=top.data, **ids)


def main():
    import suchlike

    shapes = ["ml-10m-shaped", "shop-shaped"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=shapes, default=shapes)
    parser.add_argument("--scale", type=float, default=1.0)
    options = parser.parse_args()

    queries = "`--help`", "`suchlike similar`", "`model.similar`"
    print_header("Log", "suchlike", "pandas + similaripy", "Speed-up", "Model", *queries)
    for shape in options.only:
        with tempfile.TemporaryDirectory() as folder:
            log, model = f"{folder}/log.csv", f"{folder}/log.model"
            item = f"SKU-{in_fresh_process(write_log, shape, options.scale, log)[0]}"
            fit = "fit", log, "-o", model, "--measure", "cosine", "--threads", 2
            own = min(whole_process(run_command, *fit) for _ in range(2))
            other = min(whole_process(theirs, log, f"{folder}/peer") for _ in range(2))
            names = {"model": suchlike.load(model), "item": item}
            look_up = (
                min(timeit.repeat("model.similar(item)", globals=names, number=10_000)) / 10_000
            )
            print_row(
                shape,
                *(f"{seconds:.1f} s, {peak:,.0f} MB" for seconds, peak in (own, other)),
                f"{other[0] / own[0]:.1f}x",
                f"{Path(model).stat().st_size / 2**20:.0f} MB",
                f"{command_seconds('--help'):.2f} s",
                f"{command_seconds('similar', model, item):.2f} s",
                f"{look_up * 1e6:.0f} µs",
            )


if __name__ == "__main__":
    main()
