"""The figures on the benchmarks' page. They need the `experiments` group."""

import numpy as np


def plot_speed_ups(series, path):
    """A bar for each case in each series, as a multiple of the fastest peer's speed."""
    from matplotlib.figure import Figure

    cases = list(dict.fromkeys(case for ratios in series.values() for case in ratios))
    figure = Figure((7.5, 1 + 0.22 * sum(map(len, series.values()))), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(series)
    for at, (name, ratios) in enumerate(series.items()):
        places = np.array([cases.index(case) for case in ratios]) + height * (at + 0.5) - 0.4
        widths = np.array(list(ratios.values())) - 1
        bars = axes.barh(places, widths, height, left=1, label=name)
        axes.bar_label(bars, [f"{ratio:,.1f}x" for ratio in ratios.values()], padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axvline(4, color="grey", linestyle=":", label="the goal for the worst case", zorder=0)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" * (f"{x:e}"[0] in "25"))
    axes.margins(x=0.12, y=0.01)
    axes.set_yticks(range(len(cases)), cases)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
