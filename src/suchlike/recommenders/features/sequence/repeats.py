"""What a query has of a candidate already, and what the query is like."""

import numpy as np

from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import Pointer, load, store
from suchlike.recommenders.features.names import HISTORY, REPEATS
from suchlike.recommenders.features.sequence.profiles import (
    FACTS,
    FACTS_WIDTH,
    LATELY,
    OF_ITEMS,
    STEPS,
    WIDTH,
    Profile,
    weights_of,
)
from suchlike.recommenders.features.sequence.work import Pairs, row_of

PROPOSED = 300  # of a query's items, the newest
KEYS = [*((REPEATS, name) for name in OF_ITEMS), *((HISTORY, name) for name in FACTS)]


@inner
def features(profile: Profile, slots: Pointer, pairs: Pairs) -> None:
    for place in range(len(pairs.items)):
        own = row_of(pairs, place)
        for i in range(STEPS, LATELY):
            own[i] = np.nan
        for i in range(FACTS_WIDTH):
            own[WIDTH + i] = profile.facts[i]
    for place in range(len(profile.items)):
        slot = slots[profile.items[place]]
        if slot:
            store(row_of(pairs, slot - 1), 0, load(weights_of(profile, place), 0, WIDTH))
