"""Files that a release saved must open, and answer as they did, in every later one."""

import json
from pathlib import Path

import polars as pl
import pytest

import suchlike
from tests.released import samples

HERE = Path(__file__).parent


def saved(suffix, name="*"):
    paths = sorted(HERE.glob(f"0.[2-9]/{name}.{suffix}"))
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


def kept_beside(path):
    return json.loads(path.with_suffix(".json").read_text())


def about(answer):
    return [[id, pytest.approx(score, rel=1e-3, abs=1e-5)] for id, score in answer]


def check_answers(model, kept):
    answered = [question for question in kept if kept[question] != "refused"]
    assert samples.answers(model, answered) == {q: about(kept[q]) for q in answered}


@saved("model")
def test_a_model_answers_as_it_did_also_after_another_save(path, tmp_path):
    model = suchlike.load(path)
    model.verify()
    model.save(tmp_path / "again.model")
    check_answers(suchlike.load(tmp_path / "again.model"), kept_beside(path))


@saved("model")
def test_a_model_gives_reasons(path):
    model = suchlike.load(path)
    matches = model.similar(4, 2, explain=True) + model.recommend(items=[8], n=2, explain=True)
    assert len(matches) == 4 and all(match.reason.text for match in matches)


@saved("model")
def test_a_model_can_be_updated(path):
    model, row = suchlike.load(path), pl.DataFrame({"item": [999], "title": ["Thing of theme2"]})
    if model.info()["shelves_only"]:
        with pytest.raises(suchlike.InputError, match="shelves-only"):
            suchlike.update(model, catalog=row)
        return
    newer = suchlike.update(model, catalog=row)
    assert newer.title(999) == "Thing of theme2"
    assert newer.info()["events"] == model.info()["events"]
    assert len(newer.similar(4, 4)) == len(newer.recommend(items=[8], n=4)) == 4


@saved("model", "cosine")
def test_an_exact_model_is_updated_as_its_own_release_did_it(path):
    newer = suchlike.update(suchlike.load(path), samples.next_export())
    check_answers(newer, kept_beside(path.with_stem("cosine-updated")))


@saved("model", "shop")
def test_new_events_count_once_and_every_shelf_stays(path):
    model = suchlike.load(path)
    newer = suchlike.update(model, samples.next_export())
    assert newer.info()["events"] == model.info()["events"] + 7
    assert all(map(newer.file.has_section, model.file.archive.facts["sections"]))
    assert {match.id for match in newer.again(samples.USERS)} == {"4", "20", "999"}
    assert newer.together(999, 1)[0].id == "4"
    assert len(newer.recommend(samples.USERS, 4)) == len(newer.audience(999, 4)) == 4


@saved("estimator")
def test_an_estimator_predicts_as_it_did(path):
    estimator = getattr(suchlike, path.stem).load(path)
    assert samples.predictions(estimator) == pytest.approx(kept_beside(path), rel=1e-3, abs=1e-5)
