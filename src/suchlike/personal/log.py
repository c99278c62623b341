"""What the second stage learns from."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR
from suchlike.measures import KNNConfig

if TYPE_CHECKING:
    from suchlike.content import CatalogSignals


@dataclass(frozen=True, eq=False)
class Log:
    histories: CSR  # users × items with events, columns ascending
    # When the user FIRST took each entry's item, in microseconds. With the latest time instead,
    # a repeat purchase would pass for a new one in the held-out events.
    times: NDArray[np.int64] | None
    first_stage: KNNConfig  # the one to beat
    columns: "CatalogSignals | None" = None
    catalog_row: NDArray[np.int32] | None = None  # each item's row in `columns`, or -1

    def where(self, keep: NDArray[np.bool_]) -> Self:
        times = None if self.times is None else self.times[keep]
        return replace(self, histories=self.histories.where(keep), times=times)


def share_later(times: NDArray[np.int64]) -> NDArray[np.float64]:
    """For each event, the share of all events that came after it."""
    _, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
    return np.asarray((len(times) - counts.cumsum())[moment] / len(times))
