"""Files whose checksums are right, but whose contents would lead a kernel astray."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import suchlike
from suchlike.core.storage import Archive

LEARNED = Path(__file__).with_name("format-1-learned.model")


def with_entry(at, entry):
    def change(array):
        array[at] = entry
        return array

    return change


def halved(array):
    return array[: len(array) // 2]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("shelves.indices", with_entry(0, -1)),
        ("shelves.indices", with_entry(0, 60)),
        ("shelves.indices", lambda array: array.astype(np.float32)),
        ("shelves.indptr", with_entry(1, 10**9)),
        ("shelves.values", halved),
        ("items.starts", with_entry(-1, 1)),
        ("items.bytes", with_entry(0, 0xFF)),
        ("items.bytes", with_entry(slice(2), list("é".encode()))),  # across two ids
        ("popularity", halved),
        ("histories.indices", with_entry(0, 2**30)),
        ("recommendations.indices", with_entry(0, 420)),
        ("events.item", with_entry(0, 60)),
        ("events.user", halved),
        ("catalog", halved),
        ("labels", halved),
        ("columns.0.indices", with_entry(0, 270)),
        ("blend.vectors", halved),
        ("blend.learner.2", with_entry(0, 35)),  # the signal that a tree's root tests
        ("blend.learner.5", with_entry(0, 0)),  # where that leads
        ("stage.vectors", halved),
        ("stage.walk.indices", with_entry(0, 60)),
        ("stage.ranker1.10", halved),  # a linear ranker's weights
    ],
)
def test_an_array_that_disagrees_with_the_rest_is_refused(tmp_path, name, change):
    sound = Archive.open(LEARNED)
    arrays = sound.verified() | {name: change(sound.arrays[name][:].copy())}
    Archive(sound.facts, arrays).save(tmp_path / "m")
    with pytest.raises(suchlike.InputError, match=r"is damaged: .* does not agree"):
        model = suchlike.load(tmp_path / "m")
        model.verify()
        model.similar(0, 5)
        model.recommend(0)


@pytest.mark.parametrize(
    "facts",
    [{"k": "3"}, {"k": 0}, {"counts": {}}, {"shelves": None}, {"request": None}],
)
def test_facts_that_make_no_sense_are_refused(tmp_path, facts):
    sound = Archive.open(LEARNED)
    Archive(sound.facts | facts, sound.verified()).save(tmp_path / "m")
    with pytest.raises(suchlike.InputError, match="is damaged"):
        suchlike.load(tmp_path / "m").similar_users(0)


@pytest.mark.parametrize(
    ("kind", "name", "change"),
    [
        ("FFM", "estimator.0", with_entry(0, 2)),  # a feature's field
        ("FM", "estimator.0", halved),
    ],
)
def test_a_machine_whose_arrays_disagree_is_refused(tmp_path, kind, name, change):
    machine = getattr(suchlike, kind)(epochs=1)
    machine.fit([["a", "x"], ["b", "y"]], [0, 1]).save(tmp_path / "m")
    sound = Archive.open(tmp_path / "m")
    arrays = sound.verified() | {name: change(sound.arrays[name][:].copy())}
    Archive(sound.facts, arrays).save(tmp_path / "m")
    with pytest.raises(suchlike.InputError, match="is damaged"):
        machine.load(tmp_path / "m")


def test_a_new_fit_may_replace_a_damaged_model(model, tmp_path):
    (tmp_path / "m").write_bytes(LEARNED.read_bytes()[:1000])
    model.save(tmp_path / "m")
    assert suchlike.load(tmp_path / "m").similar("A") == model.similar("A")


def test_what_a_later_release_adds_is_ignored(model, tmp_path):
    archive = model.file.archive
    later = archive.facts | {"news": 1, "options": archive.facts["options"] | {"news": 1}}
    replace(archive, facts=later, arrays=archive.arrays | {"news": np.ones(3)}).save(tmp_path / "m")
    assert suchlike.load(tmp_path / "m").similar_users("u1") == model.similar_users("u1")
