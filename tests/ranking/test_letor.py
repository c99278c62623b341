import pytest

from suchlike.core import memory
from suchlike.core.errors import InputError
from suchlike.ranking.letor import Letor


def test_rows_are_gathered_by_query_within_each_file(tmp_path):
    (first := tmp_path / "a").write_text("1 qid:9 1:1\n2 qid:4 2:2\n3 qid:9 1:3\n")
    (second := tmp_path / "b").write_text("4 qid:4 3:4\n")
    read = Letor.read([first, second])
    assert read.X.tolist() == [[0, 0, 2, 0], [0, 1, 0, 0], [0, 3, 0, 0], [0, 0, 0, 4]]
    assert (read.y.tolist(), read.sizes.tolist()) == ([2, 1, 3, 4], [1, 2, 1])


@pytest.mark.parametrize(
    ("feature", "message"), [(9999, "needs 4 MB"), (10_001, "limit is 10,000")]
)
def test_a_far_feature_is_refused_before_it_takes_memory(tmp_path, monkeypatch, feature, message):
    monkeypatch.setattr(memory, "available", lambda: 10**6)
    (path := tmp_path / "a").write_text(f"1 qid:1 {feature}:1\n" * 100)
    with pytest.raises(InputError, match=message):
        Letor.read([path])
