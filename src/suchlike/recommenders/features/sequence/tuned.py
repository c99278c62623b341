"""What the tuned measure would recommend to a known user, so that the ranker starts from that."""

from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import at
from suchlike.recommenders.features.names import SIMILAR_ITEMS
from suchlike.recommenders.features.sequence.neighbors import Neighbors, spread
from suchlike.recommenders.features.sequence.profiles import Profile
from suchlike.recommenders.features.sequence.work import (
    LONGEST,
    Candidates,
    Pairs,
    Ranked,
    Work,
    best,
    offer_kept,
    row_of,
)

PROPOSED = 50
KEYS = [(SIMILAR_ITEMS, f"tuned measure, {name}") for name in ("sum", "share", "rank")]


@inner
def propose(table: Neighbors, profile: Profile, work: Work, kept: Ranked, into: Candidates) -> None:
    count = 0
    for item in profile.items:
        count = spread(table, item, 1.0, work, count)
    best(work, count, profile.items, into.allowed[:0], LONGEST, kept)
    offer_kept(work, count, profile.items, kept, PROPOSED, into)


@inner
def features(work: Work, kept: Ranked, pairs: Pairs) -> None:
    """They stay 0 for a candidate that is not among the measure's best."""
    for place in range(kept.size[0]):
        slot, score = at(work.slots, kept.numbers[place])[0], kept.scores[place]
        if slot:
            own = row_of(pairs, slot - 1)
            own[0], own[1], own[2] = score, score / kept.scores[0], 1 / (place + 3)
