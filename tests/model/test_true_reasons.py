"""Every statement of thousands of reasons is checked against the input's own rows."""

import re
from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.recommenders.explanation import Explanation
from suchlike.recommenders.lookup import StoredNeighbors

SIZE = 200


class Films:
    def __init__(self):
        random, group = np.random.default_rng(0), np.arange(SIZE) % 20
        words = random.choice(list("abcdefghijklmnop"), (20, 8, 7)).view("U7")[..., 0]

        def sometimes(value, otherwise=None):
            return value if random.random() < 0.7 else otherwise

        self.rows = {
            f"f{n}": {
                "title": f"The {' '.join(random.choice(words[g], 2))} {n}",
                "director": sometimes(f"Director {g}", "unknown"),
                "cast": [f"Actor {a}" for a in {*random.integers(3 * g, 3 * g + 6, 2).tolist()}],
                "genre": sometimes(f"Top {g % 2} > Middle {g % 4} > Leaf {g % 8}"),
                "plot": " ".join(random.choice(words[[g, n % 7]].ravel(), 14)),
                "year": sometimes(int(1930 + 3 * g + random.integers(12))),
                "budget": sometimes(int(random.lognormal(10, 2)), 0),
            }
            for n, g in enumerate(group.tolist())
        }
        chance = 0.2 * (group == random.integers(20, size=(500, 1))) + 0.3 / np.arange(3, SIZE + 3)
        users, items = np.nonzero((random.random(chance.shape) < chance)[:, :-20])
        events = {"user": users.astype(str), "item": [f"f{n}" for n in items]}
        events = pl.DataFrame(events | {"rating": random.integers(1, 6, len(users))})
        self.fans = defaultdict(set)
        for user, item, _ in events.filter(pl.col("rating") >= 3).rows():
            self.fans[item].add(user)
        self.links = {(f"f{n}", f"f{(n + 20 * m) % SIZE}") for n in range(120) for m in (1, 3)}
        self.model = suchlike.fit(
            events,
            catalog=pl.DataFrame([{"item": id, **row} for id, row in self.rows.items()]),
            labels=pl.DataFrame(sorted(self.links), ["item", "similar_item"], orient="row"),
            k=10,
        )

    def check(self, statement, item, other):
        """Returns the kind of statement. An unknown one fails."""
        ours, theirs = self.rows[item], self.rows[other]
        if found := re.fullmatch(r"same (\w+): (.+)", statement):
            assert str(ours[found[1]]) == str(theirs[found[1]]) == found[2]
            assert found[2] not in ("None", "0", "unknown")
            return "same"
        if found := re.fullmatch(r"shared (cast|genre): (.+)", statement):
            assert all(v in row[found[1]] for v in found[2].split(", ") for row in (ours, theirs))
            return found[1]
        if found := re.fullmatch(r"(year|budget): (\d+) and (\d+)", statement):
            first, second = ours[found[1]], theirs[found[1]]
            assert (first, second) == (int(found[2]), int(found[3]))
            assert abs(first - second) <= (8 if found[1] == "year" else max(first, second) / 3)
            return "close"
        if quoted := re.findall("“(.+?)”", statement):
            column = "title" if statement.startswith("both titles have") else "plot"
            assert all(words in row[column] for words in quoted for row in (ours, theirs))
            return column
        if found := re.fullmatch(r"(\d+) people liked both", statement):
            assert int(found[1]) == len(self.fans[item] & self.fans[other]) >= 2
            return "people"
        if found := re.fullmatch(r"popular: (\d+) people liked it", statement):
            assert int(found[1]) == len(self.fans[other])
            assert sum(len(fans) >= int(found[1]) for fans in self.fans.values()) <= SIZE / 10
            return "popular"
        if statement.startswith("labelled as similar"):
            assert ((other, item) if "other way" in statement else (item, other)) in self.links
            return "label"
        if statement.startswith("linked indirectly"):
            near = [
                {id for pair in self.links if one in pair for id in pair} for one in (item, other)
            ]
            assert near[0] & near[1] - {item, other}
            return "indirect"
        assert statement == "similar overall"
        return "nothing"


@pytest.fixture(scope="module")
def films():
    return Films()


def test_every_statement_on_a_shelf_is_true(films):
    frame, kinds = films.model.to_frame(n=20, explain=True), Counter()
    for item, other, reason in frame.select("item", "similar_item", "reason").rows():
        kinds.update(films.check(each, item, other) for each in reason.split("; "))
    assert len(frame) == 20 * SIZE and kinds["nothing"] < 0.05 * len(frame)
    assert {"same", "cast", "genre", "close", "title", "plot", "people", "label"} <= kinds.keys()
    one = [match.reason.text for match in films.model.similar("f7", 20, explain=True)]
    assert one == frame.filter(item="f7")["reason"].to_list()


def test_a_record_gets_true_reasons_with_the_rarest_first(films):
    for item in "f0", "f1", "f199":
        for match in films.model.similar(films.rows[item], explain=True):
            assert "nothing" not in [
                films.check(s, item, match.id) for s in match.reason.text.split("; ")
            ]
    (match,) = films.model.similar({"year": 1950, "director": "Director 5"}, 1, explain=True)
    assert match.reason.text.startswith("same director: Director 5")


def test_a_recommendation_cites_only_liked_items_and_shared_pairs(films):
    cited = 0
    for user in films.model.events().users[:100]:
        for match in films.model.recommend(user, explain=True):
            cited += len(match.reason.because)
            for own in match.reason.because:
                assert user in films.fans[own]
                count = len(films.fans[own] & films.fans[match.id])
                if match.reason.source == "events":
                    assert f"{films.rows[own]['title']} ({count} people" in match.reason.text
                    assert count >= 2
    assert cited > 400


def test_only_the_most_taken_are_called_popular(films):
    texts = {m.id: m.reason.text for m in films.model.recommend("new", SIZE, explain=True)}
    popular = [id for id, text in texts.items() if text.startswith("popular")]
    assert 0 < len(popular) <= SIZE / 10 < len(texts)
    assert all(films.check(texts[id], id, id) == "popular" for id in popular)


def test_a_restricted_view_names_no_hidden_column_or_value(films):
    view = films.model.restricted_to({"genre", "year"})
    matches = [match for n in range(0, SIZE, 5) for match in view.similar(f"f{n}", explain=True)]
    matches += view.recommend(items=["f199", "f0"], explain=True)
    matches += view.similar({"year": 1950}, explain=True)
    shown = " ".join(f"{match.reason.text} {match.reason.shares}" for match in matches)
    assert "same genre" in shown
    assert not re.search("(?i)director|actor|cast|plot|budget|title|“|The [a-p]{7}|all text", shown)


def test_a_recommender_may_give_its_own_words(films, monkeypatch):
    def describe(self, query, pairs):
        own = Explanation("follows {because}", because=(int(query.items[0]),), columns=("cast",))
        return [own, *[None] * (len(pairs.indices) - 1)]

    general = films.model.similar("f3", 2, explain=True)
    monkeypatch.setattr(StoredNeighbors, "describe", describe, raising=False)
    first, second = films.model.similar("f3", 2, explain=True)
    assert first.reason.text == f"follows {films.rows['f3']['title']}"
    assert (first.reason.because, second.reason) == (("f3",), general[1].reason)
    (hidden,) = films.model.restricted_to({"title"}).similar("f3", 1, explain=True)
    assert "follows" not in hidden.reason.text
