"""A seeded shop in which each kind of evidence tells part of the truth.

Items are alike if they share both a topic, which their text shows, and a style, which only the
people who take them show.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from suchlike.content import fit_signals
from suchlike.core.csr import CSR
from suchlike.data import read_catalog, read_events, read_labels
from suchlike.data.dataset import Dataset, no_events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import Interactions
from suchlike.measures import MeasureConfig
from suchlike.recommenders.blend import Blend
from suchlike.training.blend.fit import fit_blend


class Fitted(NamedTuple):
    blend: Blend
    shelves: CSR
    result: object
    dataset: Dataset


def ids(numbers):
    """They sort as their numbers do, so those are the model's numbers too."""
    return pl.Series([f"{number:04}" for number in numbers], dtype=pl.String)


class Shop:
    size, with_events = 360, 330

    def __init__(self):
        rng = np.random.default_rng(0)
        self.topic, self.style = np.arange(self.size) % 10, np.arange(self.size) // 10 % 4
        self.alike = (self.topic == self.topic[:, None]) & (self.style == self.style[:, None])
        np.fill_diagonal(self.alike, False)
        self.words = rng.choice(list("abcdefghijklmnop"), (10, 12, 7)).view("U7")[..., 0]
        self.table = {
            "text": [" ".join(rng.choice(self.words[topic], 14)) for topic in self.topic],
            "noise": rng.normal(size=self.size),
        }
        styles, topics = rng.integers(4, size=(1500, 1)), rng.integers(10, size=(1500, 1))
        chance = 0.002 + (self.style == styles) * (0.15 + 0.1 * (self.topic == topics))
        self.taken = (rng.random(chance.shape) < chance)[:, : self.with_events]

    def dataset(self, *, events=False, catalog=False, labels=None, **extra):
        table = self.table | extra if catalog else {"constant": [0] * self.size}
        return self.dataset_of(self.taken if events else None, table, labels)

    @staticmethod
    def dataset_of(taken=None, table=None, labels=None, owners=None):
        """From matrices of users (or of the `owners`' baskets) by items, and items by items."""
        events, catalog, judged = no_events(), None, None
        if taken is not None:
            rows, items = np.nonzero(taken)
            frame = pl.DataFrame({"user": ids(rows), "item": ids(items)})
            if owners is not None:
                frame = frame.with_columns(basket="user", user=ids(owners[rows]))
            events = read_events(frame, basket=None if owners is None else "basket")
        if table is not None:
            frame = pl.DataFrame(table)
            listed = frame if "item" in table else frame.with_columns(item=ids(range(len(frame))))
            catalog = read_catalog(listed)
        if labels is not None:
            first, second = np.nonzero(labels)
            grades = np.asarray(labels, float)[first, second].clip(min=0)  # -1: judged not alike
            pairs = {"item": ids(first), "similar_item": ids(second), "label": grades}
            judged = read_labels(pl.DataFrame(pairs))
        return Dataset(events, catalog, judged)

    @staticmethod
    def untrained(dataset, threads=2):
        interactions = Interactions(dataset.events, EventOptions(values_as_given=True), threads)
        signals = dataset.catalog and fit_signals(dataset.catalog)
        measure = MeasureConfig("cosine", binary=True, min_overlap=2)
        return Blend.untrained(dataset, interactions, measure, signals, 0, threads), interactions

    def fit(self, dataset, *, threads=2, **options):
        given = *self.untrained(dataset, threads), dataset.grades
        fitted = fit_blend(*given, threads=threads, **options)
        return fitted and Fitted(*fitted, dataset)

    def lists_of(self, items, *, cold=False):
        """These items' lists. If `cold`, they name no other item."""
        chosen = np.isin(np.arange(self.size), items)
        return self.alike & chosen[:, None] & (chosen if cold else True)

    def precision(self, shelves, items, k=8):
        top = shelves.take(items).head(k)
        return self.alike[items[top.row_of_entries()], top.indices].sum() / (k * len(items))

    @staticmethod
    def rows(matrix):
        return CSR.from_scipy(csr_array(np.asarray(matrix, np.float32)))


@pytest.fixture(scope="session")
def shop():
    return Shop()
