"""Every feature through Python, the command and HTTP, on a small seeded shop and a large one.

    uv run --group peers python benchmarks/everything.py [--only PATTERN]... [--json FILE]

features.py lists the cases, and interfaces.py says how each is timed. HTTP needs wrk. A store
whose server or library is not installed is skipped.
"""

import argparse
import json
import re
import sys
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path

import peers
import places
from features import FEATURES, HTTP
from harness import print_header, print_row
from interfaces import stop_servers
from plots import plot_speed_ups
from shop import Shop


def rows(small, large, patterns):
    """Peers are timed on the large shop, through the same interface."""
    for feature, case in FEATURES.items():
        chosen = {
            interface: timer
            for interface, timer in case.timers.items()
            if all(re.search(each, f"{feature} ({interface})", re.I) for each in patterns)
        }
        try:
            for shop in (small, large) if chosen and case.prepare else ():
                case.prepare(shop)
        except places.MISSING as error:
            print(f"Skipped {feature}: {error}.", file=sys.stderr)
            continue
        for interface, timer in chosen.items():
            little, big = timer(small), timer(large)
            rivals = {name: peer(large) for name, peer in case.peers.get(interface, {}).items()}
            fastest = min(rivals, key=rivals.get, default=None)
            yield {
                "feature": feature,
                "interface": interface,
                "small": little,
                "large": big,
                "growth": big / little,
                "peer": fastest,
                "peer_seconds": rivals.get(fastest),
                "ratio": fastest and rivals[fastest] / big,
            }
        if HTTP not in case.timers:  # idle, they still watch their files
            stop_servers()


def shown(seconds):
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="PATTERN",
        help="just the rows that match, such as 'again|trending' or 'HTTP'; repeat it to narrow",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows, in seconds")
    parser.add_argument("--plot", metavar="FILE", help="also draw the speed-ups")
    parser.add_argument("--items", type=int, default=1000, help="in the small shop")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    with ExitStack() as stack:
        shops, done = [], []
        for items in options.items, 10 * options.items:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            shops.append(Shop(items, folder, is_small=not shops))
        stack.enter_context(places.SERVERS)
        stack.callback(stop_servers)
        peers.prepare(shops[1].matrix, shops[1].folder)
        sizes = [f"{shop.size:,} items" for shop in shops]
        print_header("Feature", "Interface", *sizes, "Growth", "Fastest peer", "Speed-up")
        for row in rows(*shops, options.only):
            peer = "", ""
            if row["peer"]:
                peer = f"{row['peer']}, {shown(row['peer_seconds'])}", f"{row['ratio']:.1f}x"
            times = shown(row["small"]), shown(row["large"]), f"{row['growth']:.1f}x"
            print_row(row["feature"], row["interface"], *times, *peer)
            done.append(row)
            if options.json:
                options.json.write_text(json.dumps(done, indent=1))
    if options.plot:
        ratios = {f"{r['feature']} ({r['interface']})": r["ratio"] for r in done if r["peer"]}
        plot_speed_ups({"on the large shop": ratios}, options.plot)


if __name__ == "__main__":
    main()
