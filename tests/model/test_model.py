import math
import pickle
from collections import Counter

import pytest

import suchlike
from suchlike import InputError
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.training.tuning.choice import TuningResult


@pytest.fixture
def log(ratings, write_log):
    return write_log(ratings)


@pytest.mark.parametrize("options", [{"n": 3}, {"n": 10**12}, {"n": 2, "exclude": ["B", "C"]}])
def test_a_shelf_goes_on_past_k(model, log, options):
    short = suchlike.fit(log, measure="cosine", k=2)
    assert short.similar("A", **options) == model.similar("A", **options)


def test_similar_users(model, scores):
    assert model.similar_users("u1", 2) == scores(u2=0.8024, u3=0.5213)
    assert model.similar_users("u1", 1, exclude="u2") == scores(u3=0.5213)
    assert model.similar_users("u6") == []


def test_a_basket_counts_each_item_once(model, scores):
    assert model.recommend(items="A") == model.similar("A")
    assert model.recommend(items=["A", "D", "A"], n=1) == scores(C=0.5219 + 0.4600)


def test_a_basket_adds_to_a_history(model):
    assert model.recommend("u6", items=["A", "F"]) == model.similar("A")
    assert model.recommend("stranger", items=["A"]) == model.similar("A")
    assert list(dict(model.recommend("u1", items=["E"]))) == ["D"]


@pytest.mark.parametrize(
    "options", [{}, {"measure": "jaccard"}, {"measure": "bm25", "binary": True}]
)
def test_values_do_not_weigh_a_history_where_the_measure_ignores_them(log, options):
    model = suchlike.fit(log, value_kind="quantity", **options)  # so that every row counts
    assert model.recommend("u5") == model.recommend(items=["A", "D"]) != []


def test_a_new_user_gets_popular_items_marked_as_a_fallback(model):
    matches = pickle.loads(pickle.dumps(model.recommend("stranger", 2, exclude=["B"])))
    assert matches == [("A", 4), ("C", 3)]
    assert all(match.fallback for match in matches)
    assert not any(match.fallback for match in model.recommend("u1"))


def test_a_misspelt_user_is_not_taken_for_a_new_one(model):
    with pytest.raises(InputError, match=r"no user 'U1'. Did you mean 'u1'"):
        model.recommend("U1")


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (lambda model: model.similar("A", 0), "n must be"),
        (lambda model: model.similar("A", exclude=["b"]), "no item 'b'"),
        (lambda model: model.similar_users("A"), "no user 'A'"),
        (lambda model: model.recommend(), "Name a user"),
        (lambda model: model.recommend(items=["a"]), "no item 'a'"),
        (lambda model: model.to_frame("item"), "Did you mean 'items'"),
    ],
)
def test_a_bad_question_is_refused(model, question, cause):
    with pytest.raises(InputError, match=cause):
        question(model)


def test_a_model_replaces_a_model_and_nothing_else(model, log, tmp_path):
    model.save(tmp_path / "model")
    loaded = suchlike.load(tmp_path / "model")
    loaded.save(tmp_path / "model")
    assert suchlike.load(tmp_path / "model").similar("A") == model.similar("A")
    with pytest.raises(InputError, match="not a model"):
        model.save(log)


def test_shelves_only_keeps_no_trace_of_users(write_log, ratings, model, tmp_path):
    log = write_log([row.replace("u", "person-") for row in ratings])
    suchlike.fit(log, measure="cosine", k=2, shelves_only=True).save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert not any(word in content for word in [b"person-", b"histories.", b"events."])

    public = suchlike.load(tmp_path / "model")
    assert public.similar("A", 2) == public.recommend(items=["A"]) == model.similar("A", 2)
    assert public.similar("F", 10) == []
    assert public.similar("A", 2, exclude=["B"]) == model.similar("A", 2)[1:]  # it cannot refill
    for question in [
        lambda: public.similar("A", 3),
        lambda: public.to_frame(n=3),
        lambda: public.to_frame("recommendations"),
        lambda: public.recommend("person-1"),
        lambda: public.similar_users("person-1"),
        public.events,
    ]:
        with pytest.raises(InputError, match="--shelves-only"):
            question()


@pytest.mark.parametrize("normalize", [None, "log"])
def test_recommending_from_similar_users(ratings, write_log, monkeypatch, normalize):
    similarity = MeasureConfig(normalize=normalize)
    choice = TuningResult(
        shelves=similarity,
        recommendations=KNNConfig(similarity, 2, "users"),
        baskets=KNNConfig(similarity, 2),
        similar_users=similarity,
    )
    monkeypatch.setattr("suchlike.training.fit.tune", lambda *_, **__: choice)
    model = suchlike.fit(write_log(ratings), value_kind="quantity")
    count = math.log1p if normalize else float
    everyone = model.to_frame("recommendations")
    for user in "u1", "u2", "u5":
        expected = Counter()
        for neighbour, score in model.similar_users(user, 2):
            for who, item, rating in (row.split(",") for row in ratings):
                if who == neighbour and not any(r.startswith(f"{user},{item}") for r in ratings):
                    expected[item] += score * count(int(rating))
        assert dict(model.recommend(user)) == pytest.approx(expected)
        assert model.recommend(user) == everyone.filter(user=user).select("item", "score").rows()


def test_a_known_users_basket_cannot_probe_one_persons_history(ratings, write_log, monkeypatch):
    private, public = MeasureConfig(), MeasureConfig(min_overlap=2)
    choice = TuningResult(
        shelves=public,
        recommendations=KNNConfig(private, 9),
        baskets=KNNConfig(public, 9),
        similar_users=private,
    )
    monkeypatch.setattr("suchlike.training.fit.tune", lambda *_, **__: choice)
    model = suchlike.fit(write_log([*ratings, "u6,secret,5"]))
    assert "secret" not in dict(model.recommend("u5", items=["F"]))


def test_an_item_too_new_for_the_model_never_breaks_a_cart(model, command):
    found = model.recommend(items=["A", "NEW"], exclude=["NEWER"])
    assert found == model.recommend(items=["A"]) and found.unknown == ("NEW", "NEWER")
    assert not any(match.fallback for match in found)
    alone = model.recommend(items=["NEW"])
    assert alone == model.recommend("nobody") and all(match.fallback for match in alone)
    model.save("m")
    status, out, err = command("recommend", "m", "--items", "A", "--items", "NEW")
    assert status == 0 and "B" in out and "'NEW'" in err


def test_a_match_is_a_pair_with_more_fields():
    match = suchlike.Match("A", 0.5, fallback=True)
    assert match == ("A", 0.5) and dict([match]) == {"A": 0.5}
    assert (match.fallback, match.reason, suchlike.Match("A", 0.5).fallback) == (True, None, False)
    assert pickle.loads(pickle.dumps(match)).fallback
