import json
from pathlib import Path

import numpy as np
import pytest

import suchlike


def test_the_docs_page_is_up_to_date(command):
    page = Path(__file__).parents[2] / "docs" / "measure-list.md"
    assert command("measures", "--format", "markdown").out == page.read_text(encoding="utf-8")


def test_one_measure(command):
    (entry,) = json.loads(command("measures", "Dice", "--format", "json").out)
    assert entry["formula"] == "2*a/(p+q)"
    assert "jaccard" in entry["ranks_like"]
    assert "Did you mean 'dice'" in command("measures", "dise").err


def test_measures_of_single_values_work_through_neighbors():
    names = ["abcd", "abce", "bcde", "xyz"]
    assert suchlike.neighbors(names, 3, "lin_strings")[0, 1] == pytest.approx(0.4)
    np.testing.assert_allclose(suchlike.score_pairs(names, [(0, 1)], "lin_strings"), [0.4], 1e-6)
