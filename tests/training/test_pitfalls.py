"""Faults that recommenders are prone to, each from a file to its answer, worked out on paper."""

import pickle

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike import InputError

SHELF_OF_A = {"B": 0.5981, "C": 0.5219, "D": 0.4970, "E": 0.0520}


@pytest.fixture
def fit(write_log):
    def fit(rows, value="rating", measure="cosine", **options):
        return suchlike.fit(write_log(rows, f"user,item,{value}"), measure=measure, **options)

    return fit


def test_a_copy_is_the_best_match_and_the_item_itself_is_none(fit, ratings, scores):
    model = fit(ratings + [row.replace("A", "G") for row in ratings if "A" in row])
    assert model.similar("A", 1) == scores(G=1)
    assert model.similar("G", 1) == scores(A=1)


def test_short_lists_are_not_padded(model, scores):
    assert model.similar("A", 5) == scores(**SHELF_OF_A)
    assert model.similar("F", 5) == []


@pytest.mark.parametrize(
    ("value", "binary", "expected"),
    [("rating", False, 0.4746), ("quantity", False, 0.6218), ("rating", True, 0.5774)],
)
def test_a_repeated_pair_is_merged(fit, ratings, value, binary, expected):
    model = fit([*ratings, "u1,A,2"], value, binary=binary)
    assert dict(model.similar("A"))["B"] == pytest.approx(expected, abs=1e-4)


def test_ids_never_pass_through_a_number(fit, ratings, scores):
    ids = ["007", "7", "7.0", "NA", "9007199254740992", "9007199254740993"]
    renamed = dict(zip("ABCDEF", ids, strict=True))
    model = fit([row.translate(str.maketrans(renamed)) for row in ratings])
    assert model.info()["items"] == 6
    assert model.similar("007") == scores(**{renamed[id]: SHELF_OF_A[id] for id in SHELF_OF_A})


@pytest.mark.parametrize("unknown", ["Z", "0", 0])
def test_an_unknown_id_is_named_and_never_read_as_a_position(model, unknown):
    with pytest.raises(InputError, match=f"no item '{unknown}'"):
        model.similar(unknown)


def test_filters_apply_before_the_cut(model, scores):
    assert model.similar("A", 2, exclude=["B", "C"]) == scores(D=0.4970, E=0.0520)
    assert model.recommend("u1", 2) == scores(E=4.5435, D=4.4969)
    assert model.recommend("u1", 1, exclude=["E"]) == scores(D=4.4969)


def test_seen_items_do_not_fill_a_short_list(model, scores):
    assert model.recommend("u3", 5) == scores(B=4.9748)


def test_ratings_at_or_below_zero_are_taken_as_they_are(fit, ratings, scores):
    model = fit([f"{row[:-1]}{int(row[-1]) - 3}" for row in ratings])
    assert model.similar("A") == scores(E=0.2981)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_each_list_starts_the_next(model, scores, n):
    assert model.recommend("u5", n) == scores(C=3.8658, B=2.0807, E=1.3022)[:n]


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float64])
def test_integer_input_does_not_truncate_scores(ratings, scores, dtype):
    users, items, values = zip(*(row.split(",") for row in ratings), strict=True)
    frame = pl.DataFrame({"user": users, "item": items, "rating": np.array(values).astype(dtype)})
    model = suchlike.fit(frame, measure="jaccard")
    assert model.similar("A") == scores(D=0.75, B=0.4, C=0.4, E=0.2)


def test_one_shared_rating_is_a_weak_match_that_a_minimum_overlap_removes(fit, model, ratings):
    assert dict(model.similar("A"))["E"] == pytest.approx(0.0520, abs=1e-4)
    assert dict(model.similar("B"))["D"] == pytest.approx(0.0573, abs=1e-4)
    stricter = fit(ratings, min_overlap=2)
    assert list(dict(stricter.similar("A"))) == ["B", "C", "D"]
    assert "D" not in dict(stricter.similar("B"))


@pytest.mark.parametrize(
    "opening", ["suchlike.load('saved')", "pickle.load(open('pickled', 'rb'))"]
)
def test_a_model_answers_in_a_new_process_without_its_log(model, tmp_path, python, scores, opening):
    model.save(tmp_path / "saved")
    (tmp_path / "pickled").write_bytes(pickle.dumps(model))
    (tmp_path / "events.csv").unlink()
    python(f"""
import pickle, suchlike
model = {opening}
pickle.dump([model.similar("A"), model.recommend("u2")], open("answers", "wb"))
""")
    answers = pickle.loads((tmp_path / "answers").read_bytes())
    assert answers == [scores(**SHELF_OF_A), scores(C=3.6547, E=1.8166)]


def test_a_byte_order_mark_does_not_hide_the_header(ratings, tmp_path, scores):
    path = tmp_path / "windows.csv"
    path.write_bytes("\r\n".join(["\ufeffuser,item,rating", *ratings, ""]).encode())
    assert suchlike.fit(path, measure="cosine").similar("A") == scores(**SHELF_OF_A)


def test_an_unreadable_value_is_named_with_its_line_and_column(fit, ratings):
    with pytest.raises(InputError) as error:
        fit([*ratings, "u7,A,high"])
    assert all(part in str(error.value) for part in ["events.csv", "line 18", "rating", "high"])


def test_a_rating_of_zero_is_an_event(fit, ratings):
    rows = [*ratings, "u6,A,0"]
    assert dict(fit(rows, measure="jaccard").similar("A"))["F"] == pytest.approx(0.2)
    assert list(dict(fit(rows, measure="jaccard").recommend("u6"))) == ["D", "B", "C", "E"]
    assert "A" not in dict(fit(rows).recommend("u6"))


@pytest.mark.parametrize("binary", [False, True])
def test_a_return_is_no_purchase(fit, binary):
    rows = ["u1,A,2", "u1,B,1", "u1,B,-1", "u2,A,1", "u2,C,-3"]
    assert fit(rows, "quantity", binary=binary).similar("A") == []


def test_by_default_no_public_answer_shows_one_persons_history(fit, ratings):
    model = fit([*ratings, "u6,G,5"], measure=None, k=1, value="none")
    assert model.similar("F") == []
    assert model.recommend(items=["F"]) == []
    assert list(dict(model.similar("A"))) == ["D", "B", "C"]  # Past k, and still without E.
    assert list(dict(model.recommend("stranger"))) == ["A", "B", "C", "D", "E"]
