"""The step of the audience shelf, which reads the model's events when it is first asked."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.model.apply_rules import Cost, Step
from suchlike.recommenders.query import Query

if TYPE_CHECKING:
    from suchlike.model.recommenders import Recommenders
    from suchlike.recommenders.audience import Audience

AUDIENCE = "audience"  # its key in the validation


class AudienceSteps:
    def __init__(self, recommenders: "Recommenders") -> None:
        self._recommenders, self._file = recommenders, recommenders.file

    def __call__(self, query: Query, n: int) -> Sequence[Step]:
        return [Step(lambda: self._audience, Cost.RANKED)]

    @cached_property
    def _audience(self) -> "Audience":
        from suchlike.data.matrices.sequences import Sequences
        from suchlike.recommenders.audience import NEIGHBORS, Audience

        file, recommenders = self._file, self._recommenders
        if not (users := len(file.users.texts)):
            raise InputError("An audience needs events that name their users (--user).")

        def neighbors(query: Query) -> CSR:
            if query.records is None:
                return file.shelves.take(query.items, NEIGHBORS)
            return recommenders.blend.recommender().top_k(query, NEIGHBORS)

        sequences = Sequences.of(recommenders.interactions, file.size, file.counts.events)
        audience = Audience.of(sequences.without_outsized(), users, neighbors)
        if file.disliked is not None:
            audience = replace(audience, barred=file.disliked.whole.transposed())
        result = file.metadata.validation.get(AUDIENCE)
        is_beaten = result and result.comparison and result.comparison.gain[2] < 0
        return audience.by_activity_alone() if is_beaten else audience
