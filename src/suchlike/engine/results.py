"""The buffers that kernels write ranked lists into."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, Integers, running_total


class Lists(NamedTuple):
    """Output buffers, with one row per score. Query q may write from room[q] to room[q + 1]."""

    room: NDArray[np.int64]
    sizes: NDArray[np.int64]
    candidates: NDArray[np.int32]
    scores: NDArray[np.float32]

    @classmethod
    def of(cls, longest: Integers, scores: int) -> "Lists":
        room = running_total(longest)
        return cls(
            room,
            np.zeros((scores, len(longest)), np.int64),
            np.empty((scores, room[-1]), np.int32),
            np.empty((scores, room[-1]), np.float32),
        )

    def compact(self, start: int, stop: int) -> None:
        """Give the space that these queries left unused to later ones, to touch less memory."""
        if len(self.sizes) == 1 and stop < len(self.room) - 1:
            room, sizes = self.room[start:], self.sizes[0, start:stop]
            end = _close_gaps(room, sizes, self.candidates[0], self.scores[0])
            room[len(sizes) :] -= room[len(sizes)] - end
            room[: len(sizes) + 1] = room[0] + running_total(sizes)

    def packed(self, score: int, width: int) -> CSR:
        """A score's lists, moved together in place."""
        candidates, scores = self.candidates[score], self.scores[score]
        size = _close_gaps(self.room, self.sizes[score], candidates, scores)
        candidates, scores = candidates[:size], scores[:size]
        if size < self.room[-1] // 2:  # let go of the room that went unused
            candidates, scores = candidates.copy(), scores.copy()
        return CSR.from_sizes(self.sizes[score], candidates, scores, width)


@kernel
def _close_gaps(
    room: NDArray[Any], sizes: NDArray[Any], candidates: NDArray[Any], scores: NDArray[Any]
) -> int:
    names, values = at(candidates, 0), at(scores, 0)
    end: int = room[0]
    for query in range(len(sizes)):
        start = room[query]
        if start > end:
            for i in range(sizes[query]):
                names[end + i], values[end + i] = names[start + i], values[start + i]
        end += sizes[query]
    return end
