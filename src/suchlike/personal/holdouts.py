"""Small parts of the log to hide, so that the ranker can learn to find them."""

from collections.abc import Iterator
from enum import StrEnum

import numpy as np

from suchlike.core.csr import CSR
from suchlike.evaluation import splits
from suchlike.personal.log import Log, share_later

SHARE = 0.1
_MIN_RETURNING = 300


class Scheme(StrEnum):
    PERIODS = "the latest events"
    LATEST = "each user's latest items"
    RANDOM = "random items of each user"


def scheme_for(log: Log) -> Scheme:
    """The future is what counts, wherever enough people come back to test it on."""
    if log.times is None or not len(log.times) or log.times.min() == log.times.max():
        return Scheme.RANDOM
    known, hidden = next(holdouts(log, Scheme.PERIODS, 0))
    returning = np.count_nonzero(known.histories.sizes() * hidden.sizes())
    return Scheme.PERIODS if returning >= _MIN_RETURNING else Scheme.LATEST


def holdouts(log: Log, scheme: Scheme, seed: int) -> Iterator[tuple[Log, CSR]]:
    """What is known and what is hidden, for disjoint tenths; by time, going back from the end."""
    histories, count = log.histories, round(1 / SHARE)
    users, rng = histories.row_of_entries(), np.random.default_rng(seed)
    if log.times is None or scheme is Scheme.RANDOM:
        parts = splits.folds(users, histories.indices, count, seed)
    elif scheme is Scheme.PERIODS:
        parts = (share_later(log.times) * count).astype(np.int64)
    else:
        later = np.empty(len(users), np.int64)
        later[np.lexsort((rng.random(len(users)), -log.times, users))] = (
            histories.position_of_entries()
        )
        luck = rng.random(len(histories))[users]
        parts = ((later + luck) * count / histories.sizes()[users]).astype(np.int64)
    for part in range(count // 2):
        known = parts != part if scheme is Scheme.RANDOM else parts > part
        yield log.where(known), histories.with_values(None).where(parts == part)
