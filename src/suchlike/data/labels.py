"""Labels: which items someone has judged to be alike."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class Labels:
    """Pairs or triplets, in the order of the file."""

    item: pl.Series
    similar_item: pl.Series
    rank: pl.Series | None = None  # Float32; lower is more alike
    label: pl.Series | None = None  # Float32; higher is more alike, and NaN withdraws
    less_similar_item: pl.Series | None = None  # null in a row that is only a pair
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.item)

    def in_force(self) -> "Labels | None":
        """Without each withdrawal and the labels of its pair that came before it."""
        if self.label is None or not self.label.is_nan().any():
            return self
        columns = {name: each for name, each in vars(self).items() if isinstance(each, pl.Series)}
        withdrawals = pl.col("label").is_nan().fill_null(False).cum_sum(reverse=True)
        kept = pl.DataFrame(columns).filter(withdrawals.over("item", "similar_item") == 0)
        return Labels(**kept.to_dict(), notes=self.notes) if len(kept) else None
