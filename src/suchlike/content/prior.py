"""Weighs a catalogue's signals when there are no labels and no events to learn from."""

from collections.abc import Mapping

from suchlike.content.signals import ColumnSignal


def weights(signals: Mapping[str, ColumnSignal], seed: int, threads: int) -> dict[str, float]:
    return {name: 1.0 if signal.proposes else 0.05 for name, signal in signals.items()}
