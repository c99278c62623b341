import pytest

import suchlike
from suchlike.core.nonblocking import WouldBlock, try_nonblocking


def test_a_hurried_query_reads_no_file_and_scores_nothing(ratings, write_log, tmp_path):
    model = suchlike.fit(write_log(ratings), measure="cosine", k=2)
    (stock := tmp_path / "stock.txt").write_text("B\nE\n")

    def shelf(n=1, **rules):
        return [match.id for match in model.similar("A", n, allow_file=stock, **rules)]

    def personal(n):
        return [match.id for match in model.recommend("u5", n, allow_file=stock)]

    with pytest.raises(WouldBlock):
        try_nonblocking(shelf)
    assert shelf() == try_nonblocking(shelf) == try_nonblocking(lambda: shelf(exclude="D")) == ["B"]
    assert try_nonblocking(personal, 1) == ["B"]
    for refilled in shelf, personal:
        with pytest.raises(WouldBlock):
            try_nonblocking(refilled, 2)
        assert refilled(2) == ["B", "E"]
    stock.write_text("C\n")
    with pytest.raises(WouldBlock):
        try_nonblocking(shelf)
    assert shelf() == ["C"]
