"""What the labels say of a pair of items."""

from math import inf

from suchlike.core.csr import CSR
from suchlike.model.reasons.statement import Statement


class LabelComparer:
    def __init__(self, links: CSR) -> None:
        self._lists, self._listers = links, links.transposed()

    def compare(self, item: int, other: int) -> Statement | None:
        """A link through third items says so, and does not name them."""
        (our_list, our_listers), (their_list, their_listers) = map(self._links, (item, other))
        if other in our_list:
            return Statement(inf, "labelled as similar")
        if item in their_list:
            return Statement(2.5, "labelled as similar the other way round")
        if shared := len(our_listers & their_listers):
            lists = "another item's list" if shared == 1 else f"{shared} other items' lists"
            return Statement(0.5, f"linked indirectly: both are on {lists}")
        if (our_list | our_listers) & (their_list | their_listers):
            return Statement(0.5, "linked indirectly in the labels, through another item")
        return None

    def _links(self, item: int) -> tuple[set[int], set[int]]:
        return {*self._lists.row(item)[0].tolist()}, {*self._listers.row(item)[0].tolist()}
