"""A seeded shop in which each kind of evidence tells part of the truth.

Items are alike if they share both a topic, which their text shows, and a style, which only the
people who take them show.
"""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array

from suchlike.blending import Evidence
from suchlike.content import fit_signals
from suchlike.core.csr import CSR
from suchlike.data import read_catalog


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

    def evidence(self, *, events=False, catalog=False, labels=None, **extra):
        columns = self.columns(self.table | extra) if catalog else None
        return Evidence(
            size=self.size,
            rows=self.rows(self.taken) if events else None,
            columns=columns,
            catalog_row=np.arange(self.size, dtype=np.int32) if catalog else None,
            labels=None if labels is None else self.rows(labels),
        )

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

    @staticmethod
    def columns(table):
        frame = pl.DataFrame(table)
        ids = [f"{row:04}" for row in range(len(frame))]
        return fit_signals(read_catalog(frame.with_columns(item=pl.Series(ids))))


@pytest.fixture(scope="session")
def shop():
    return Shop()
