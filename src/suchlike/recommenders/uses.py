"""The kinds of personal query. Each is validated by itself, and served by what did best."""

from enum import StrEnum

from suchlike.recommenders.query import Query

RANKER = "the learned ranker"


class Use(StrEnum):
    NEW = "new items"  # for a known user
    ALL = "new and known items"  # likewise, with `bought_again`
    AGAIN = "known items"
    VISIT = "visits"  # any query that brings items

    @classmethod
    def of(cls, query: Query) -> "Use":
        return cls.VISIT if len(query.context.indices) else cls.ALL if query.repeats else cls.NEW
