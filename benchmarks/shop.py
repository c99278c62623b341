"""One seeded shop in every form that a feature reads. Nothing was tuned on its seed or shape."""

from functools import cached_property

import numpy as np
import polars as pl
from catalogs import niches, shop_catalog
from factorization import clicks_split
from ranking import seeded_lists
from scipy import sparse

import suchlike

SEED = 4711
# The keywords of each model that queries are put to. A name in braces is one of the shop's files.
MODELS = {
    "plain": {"events": "{events}", "measure": "cosine"},
    "chosen": {"events": "{events}"},
    "catalogue": {"catalog": "{catalog}"},
    "blend": {"events": "{events}", "catalog": "{catalog}"},
    "labelled": {"events": "{events}", "catalog": "{catalog}", "labels": "{labels}"},
    "orders": {"events": "{orders}"},
    "thorough": {"events": "{events}", "thorough": True},
}


class Shop:
    """For each item there are 3 users, 25 events, 10 rows to rank and 5 clicks."""

    def __init__(self, items, folder, *, is_small=False):
        self.size, self.folder, self.is_small = items, folder, is_small
        self._rng, self._models = np.random.default_rng(SEED), {}
        self.catalog = shop_catalog(items, SEED)
        self._in_order = np.argsort(niches(items, SEED), kind="stable")  # like beside like
        log = self._log()
        self.log, later = log[: -len(log) // 100], log[-len(log) // 100 :]
        self.orders = self._orders()
        self.lists = seeded_lists(items // 2, 20, 10, SEED)
        self.clicks = clicks_split(5 * items, SEED)[:2]
        tables = {
            "events": self.log,
            "later": later,
            "orders": self.orders,
            "catalog": self.catalog,
            "labels": self._labels(),
            "stock": self.catalog.select("item").sample(fraction=0.9, seed=SEED),
            "clicks": pl.DataFrame(self.clicks[0]).with_columns(clicked=self.clicks[1] * 1),
        }
        self.files = {name: str(folder / f"{name}.csv") for name in tables}
        for name, table in tables.items():
            table.write_csv(self.files[name])
        self.files |= {"folder": str(folder), "letor": self._letor(), "rules": self._rules()}
        self.questions = self._questions()

    def fill(self, value, question=None):
        """The text, or the texts in a dict or list, with the names in braces filled in."""
        if isinstance(value, dict):
            return {name: self.fill(each, question) for name, each in value.items()}
        if isinstance(value, list):
            return [self.fill(each, question) for each in value]
        names = self.files | (question or self.questions[0])
        return value.format_map(names) if isinstance(value, str) else value

    def fit(self, name):
        suchlike.fit(**self.fill(MODELS[name])).save(self.folder / f"{name}.model")

    def path(self, name):
        """The model's file. It is fitted now if no earlier case left it."""
        if not (path := self.folder / f"{name}.model").exists():
            self.fit(name)
        return path

    def model(self, name):
        if name not in self._models:
            self._models[name] = suchlike.load(self.path(name))
        return self._models[name]

    @cached_property
    def matrix(self):
        """Items × users."""
        pairs = self.log.unique(["item_id", "user_id"], keep="last", maintain_order=True)
        where = pairs["item_id"].to_numpy(), pairs["user_id"].to_numpy()
        return sparse.csr_array((pairs["rating"].to_numpy(), where), (self.size, 3 * self.size))

    def _log(self):
        """A user has three haunts. Most events lie near one, and the rest go by popularity."""
        rng, items, users, events = self._rng, self.size, 3 * self.size, 25 * self.size
        activity = np.minimum(rng.lognormal(0, 1.0, users), 40)
        popularity = rng.permutation((np.arange(items) + 8.0) ** -0.7)
        user = rng.choice(users, events, p=activity / activity.sum())
        haunts = rng.choice(items, (users, 3), p=popularity / popularity.sum())
        near = haunts[user, rng.integers(3, size=events)] + rng.laplace(0, 15, events).round()
        anywhere = rng.choice(items, events, p=popularity / popularity.sum())
        place = np.where(rng.random(events) < 0.65, near, anywhere).astype(int) % items
        return pl.DataFrame(
            {
                "user_id": user.astype(np.int32),
                "item_id": self._in_order[place].astype(np.int32),
                "rating": rng.integers(1, 6, events).astype(np.float32),
                "timestamp": 1_700_000_000 + np.sort(rng.integers(3 * 10**7, size=events)),
            }
        )

    def _orders(self):
        """The log, with each user's events of one quarter of a year made into one order."""
        order = pl.struct("user_id", pl.col("timestamp") // 8_000_000).rank("dense")
        orders = self.log.with_columns(order_id=order)
        orders = orders.with_columns(pl.col("timestamp").max().over("order_id"))
        return orders.sort("timestamp", "order_id", maintain_order=True)

    def _labels(self):
        """Editors list five near items for one item in ten."""
        place = self._rng.choice(self.size, self.size // 10, replace=False).repeat(5)
        other = (place + self._rng.integers(1, 12, len(place))) % self.size
        return pl.DataFrame({"item": self._in_order[place], "similar_item": self._in_order[other]})

    def _letor(self):
        X, y, sizes = self.lists
        rows = pl.DataFrame(X).with_columns(query=np.arange(len(sizes)).repeat(sizes))
        cells = [pl.format(f"{at + 1}:{{}}", f"column_{at}").alias(f"{at}") for at in range(10)]
        lines = rows.select(pl.Series("y", y.astype(int)), pl.format("qid:{}", "query"), *cells)
        lines.write_csv(path := self.folder / "lists.txt", separator=" ", include_header=False)
        return str(path)

    def _rules(self):
        (path := self.folder / "rules.toml").write_text('[rules]\nallow_file = "stock.csv"\n')
        return str(path)

    def _questions(self):
        """What queries ask about. Each id is one that the log has."""
        columns = {"item": "item_id", "other": "item_id", "user": "user_id"}
        drawn = {
            name: self._rng.choice(self.log[column].unique().sort(), 2000).astype(str)
            for name, column in columns.items()
        }
        entries = self.catalog[drawn["other"].astype(int)].select("title", "brand", "category")
        return pl.DataFrame(drawn).hstack(entries).to_dicts()
