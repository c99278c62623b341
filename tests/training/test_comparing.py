import json


def test_named_measures_stand_beside_the_baselines(store, command):
    asked = "--measure", "tversky", "--param", "beta=0.2", "--measure", "swing"
    boards = json.loads(command("compare", store / "events.csv", *asked, "--format", "json").out)
    assert {row["name"] for row in boards["shelves"]["standings"]} == {
        "tversky(alpha=1, beta=0.2) on presence",
        "swing(alpha=1, beta=0.2) on presence",
        "cosine on presence, overlap of 2 or more",
        "bestsellers",
    }
    scores = [row["ndcg"]["mean"] for row in boards["recommendations"]["standings"]]
    assert len(scores) == 5  # Tversky by users too
    assert scores == sorted(scores, reverse=True)
    assert "p<.001" in command("compare", store / "events.csv", *asked).out


def test_a_parameter_that_no_measure_takes(store, command):
    status, _, error = command(
        "compare", store / "events.csv", "--measure", "bm25", "--param", "k=1"
    )
    assert status == 2
    assert "Did you mean 'k1'" in error
