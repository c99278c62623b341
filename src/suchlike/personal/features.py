"""What the ranker knows of a person and a candidate."""

from collections.abc import Iterator

import numpy as np

from suchlike.personal.loops.products import closeness
from suchlike.personal.loops.ranks import ranks
from suchlike.personal.loops.sums import Vector, neighbour_means, sums_at
from suchlike.personal.people import People
from suchlike.personal.proposals import first_stage, low_rank
from suchlike.personal.tables import Tables
from suchlike.personal.trends import Trends
from suchlike.rows import Floats, Rows

ITEMS, USERS, LOW_RANK, CATALOG = "similar items", "similar users", "low-rank model", "catalogue"
POPULARITY, RECENCY, AGREEMENT = "popularity", "recency", "agreement"

Feature = tuple[str, str, Floats]  # its group, its name and each pair's value

_MOST_COMPARED = 128  # of a person's items, with each candidate
_RECENT = 3  # the item that has this many newer ones counts a quarter


def features(tables: Tables, trends: Trends | None, people: People, pool: Rows) -> list[Feature]:
    own, sizes = people.own, pool.sizes()
    starts = pool.indptr[:-1][sizes > 0]

    def relative(scores: Floats) -> Vector:
        best = np.maximum.reduceat(np.abs(scores), starts).repeat(sizes[sizes > 0])
        return (scores / (best + np.float32(1e-30))).astype(np.float32)

    def standing(group: str, name: str, scores: Floats) -> Iterator[Feature]:
        yield group, name, scores
        yield group, f"{name}, against the best", relative(scores)
        yield group, f"{name}, rank", -np.log(ranks(pool, scores))

    found: list[Feature] = []
    first = first_stage(tables, people)
    group = ITEMS if tables.log.first_stage.by == "items" else USERS
    found += standing(
        group, "first stage", sums_at(first[0], [first[0].values_or_ones()], first[1], pool).sums[0]
    )
    fused = pool.values_or_ones()
    found += standing(AGREEMENT, "fused", fused)

    degrees = tables.item_degrees[pool.indices]
    own_degrees = tables.item_degrees[own.indices]
    ways = {"": np.ones_like(people.values), "rare": own_degrees**-0.3, "common": own_degrees**0.3}
    if tables.log.times is not None:
        ways["recent"] = (1 + people.newer / _RECENT) ** -2
        ways["lately"] = (1 + people.newer / 30) ** -2
    if tables.log.histories.values is not None:
        ways["liked"] = people.values
    for name, table in tables.nearest.items():
        if name == "first":
            continue
        group = CATALOG if name == "catalog" else ITEMS
        terms = sums_at(own, [*ways.values()], table, pool)
        found += standing(group, name, terms.sums[0])
        for way, sums in [*zip(ways, terms.sums)][1:]:
            found.append(
                (
                    RECENCY if way in ("recent", "lately") else group,
                    f"{name}, {way}",
                    relative(sums),
                )
            )
        found += [
            (group, f"{name}, largest", terms.largest),
            (group, f"{name}, count", terms.count),
        ]

    near = people.neighbours
    s, places = near.values_or_ones(), near.position_of_entries().astype(np.float32)
    du = tables.user_degrees[near.indices]
    ways2 = {
        "1": s,
        "2": s * s,
        "4": s**4,
        "small": s / np.sqrt(du),
        "large": s * s * np.sqrt(du),
        "rank": 1 / (places + 3),
        "ll": (s * np.sqrt(du)) ** 3,
        "s2": s * s / du,
    }
    terms = sums_at(near, [*ways2.values()], tables.taken, pool)
    for way, sums in zip(ways2, terms.sums):
        found += standing(USERS, f"users {way}", sums)
        found.append((USERS, f"users {way} per", sums / degrees))
    found += standing(USERS, "users disc", terms.sums[1] * degrees**-0.3)
    found += [(USERS, "count", terms.count), (USERS, "share", terms.count / degrees)]

    bands = low_rank(tables, own, pool)
    for b in 0, 1, 3:
        found += standing(LOW_RANK, f"band {b}", bands[b])
    found.append((LOW_RANK, "per", bands[3] / degrees))
    if "recent" in ways:
        found += standing(RECENCY, "low rank", low_rank(tables, own, pool, ways["recent"])[3])
    if "liked" in ways:
        found.append((LOW_RANK, "liked", relative(low_rank(tables, own, pool, ways["liked"])[3])))
    for name, (length, norms) in zip(("coarse", "fine"), tables.inverse_norms.items()):
        c = closeness(own.head(_MOST_COMPARED), tables.vectors, length, norms, pool)
        found += [(LOW_RANK, f"{name} {n}", v) for n, v in zip(("max", "2", "8"), c)]
        found += [(LOW_RANK, f"{name} {n} rel", relative(v)) for n, v in zip(("2", "8"), c[1:])]
        found.append((LOW_RANK, f"{name} norm", np.log(norms[pool.indices] * np.sqrt(degrees))))

    has, mutual, walk = people.has, tables.nearest["mutual"], tables.nearest["walk"]
    for name, table, depth in ("mutual", mutual, 30), ("walk", walk, 10), ("walk", walk, 50):
        found.append((ITEMS, f"back {name} {depth}", neighbour_means(has, table, depth, pool)))
        found.append((ITEMS, f"hop {name} {depth}", neighbour_means(pool, table, depth, pool)))
    found += standing(ITEMS, "forward", sums_at(pool, [fused**2], walk, pool).sums[0])

    rows, count = own.row_of_entries(), own.sizes().clip(min=1)
    usual = (np.bincount(rows, tables.popularity[own.indices], len(own)) / count).repeat(sizes)
    found += [
        (POPULARITY, "people", tables.popularity[pool.indices]),
        (POPULARITY, "against theirs", tables.popularity[pool.indices] - usual),
        (POPULARITY, "activity", tables.activity[pool.indices]),
        (POPULARITY, "history", np.log(count).repeat(sizes)),
    ]
    if trends is not None:
        found += [(RECENCY, name, values[pool.indices]) for name, values in trends.items()]
    return found
