import json
from dataclasses import fields

import pytest

from suchlike.core.errors import InputError
from suchlike.core.options import declared
from suchlike.data.reading.layout import CatalogLayout, LabelsLayout, Layout, LayoutKeywords
from suchlike.data.reading.queries import QueryKeywords
from suchlike.model.options import FitKeywords, FitOptions, SignalKeywords
from suchlike.model.rules.rules import Rules, StoredRuleKeywords
from suchlike.training.keywords import read_options
from tests.option_tables import PAGES, rendered


def names(values, prefix=""):
    return {prefix + field.name for field in fields(values)}


def test_each_declaration_has_a_place_for_its_value():
    layouts = names(Layout) | names(CatalogLayout, "catalog_") | names(LabelsLayout, "labels_")
    assert layouts == declared(LayoutKeywords).keys()
    not_recorded = {"config", *declared(QueryKeywords)}
    assert names(FitOptions) - {"layout"} | layouts == declared(FitKeywords).keys() - not_recorded
    assert names(Rules) == declared(StoredRuleKeywords).keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_tables_in_the_docs_follow_the_declarations(page):
    assert page.read_text(encoding="utf-8") == rendered(page), "Run tests/option_tables.py."


def test_the_docs_list_every_option():
    text = "".join(map(rendered, PAGES))
    listed = {*declared(FitKeywords), *declared(StoredRuleKeywords)}
    assert [name for name in listed if f"| `{name}` |" not in text] == []


def test_options_go_through_json_by_their_public_names():
    given = {"measure": "bm25", "weights": {"view": 1}, "basket": 2, "rules": {"pin": ["a"]}}
    options = FitOptions.from_table(given)
    table = json.loads(json.dumps(options.as_table()))
    assert given.items() <= table.items()
    assert FitOptions.from_table(table | {"of_a_later_release": 1}) == options


def test_given_leaves_out_the_defaults():
    options = FitOptions(fetch_images=False, kinds={"size": "ordinal"}, k=5)
    assert options.given(SignalKeywords) == {"kinds": {"size": "ordinal"}}


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("half-life = 3", "half_life"),
        ("weight = { view = 1 }", "weights"),
        ("[rules]\nsold-within = 3", "sold_within"),
    ],
)
def test_a_setting_has_one_spelling(tmp_path, text, meant):
    (path := tmp_path / "shop.toml").write_text(text)
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        read_options({"config": path}, None, None)
