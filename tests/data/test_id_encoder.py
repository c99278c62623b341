import itertools
import random

import polars as pl
import pytest

from suchlike.data.parsing.spans import Spans
from suchlike.data.reading.id_encoder import IdEncoder


@pytest.mark.parametrize("prefix", ["", "a-long-shared-prefix-é"])
@pytest.mark.parametrize("seed", range(5))
def test_numbering_matches_a_sorted_set(seed, prefix):
    draw = random.Random(seed)
    stems = ["", "é", "è", "same-first-eight-bytes", "\U0001f600"]
    ids = [
        prefix + draw.choice(stems) + "".join(draw.choices("aB7\0é", k=draw.randrange(6)))
        for _ in range(8000)
    ]
    ids = [None if draw.random() < 0.02 else each for each in ids]
    cuts = [0, 0, *sorted(draw.sample(range(8000), 15)), 8000]
    numbering = IdEncoder()
    for start, end in itertools.pairwise(cuts):
        numbering.add(Spans.of(pl.Series(ids[start:end], dtype=pl.String)))
    distinct, numbers = numbering.finish()

    expected = sorted(set(ids) - {None, ""}, key=str.encode)
    position = {each: at for at, each in enumerate(expected)}
    assert distinct.to_list() == expected
    assert numbers.tolist() == [position.get(each, -1) for each in ids]


@pytest.mark.parametrize("ids", [["/shop/tea", "tea"], ["./ab/z", "ab/a"], ["a//b/z", "a/b/a"]])
def test_ids_that_look_like_paths_are_only_text(ids):
    numbering = IdEncoder()
    numbering.add(Spans.of(pl.Series(ids)))
    assert numbering.finish()[0].to_list() == sorted(ids)
