"""A seeded app store with structure to find.

Apps fall into niches. People keep to a few niches, mostly within one category, lean towards apps
with the feature that they care for, and now and then install a hit. Editors list the apps of a
niche that share the most features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from random import Random
from typing import Any

from suchlike.cli.demo.words import BRANDS, CLOSING_LINES, DEVELOPER_ENDINGS, NICHES, Niche

Row = dict[str, Any]

_APPS_PER_NICHE = 15
_USERS = 4000
_OPENING_DAY = datetime(2024, 1, 1)


@dataclass(frozen=True, eq=False)
class _App:
    id: str
    brand: str
    niche: Niche
    features: list[str]
    reach: float
    stars: float


def generate() -> dict[str, list[Row]]:
    """The rows of the events, the catalogue and the editors' lists: the same on every call."""
    random = Random(0)
    niches = [list(_apps(random, number)) for number in range(len(NICHES))]
    apps = [app for niche in niches for app in niche]
    hits = sorted(apps, key=lambda app: -app.reach)[:40]
    events = [row for n in range(_USERS) for row in _installs(random, f"u{n + 1}", niches, hits)]
    return {
        "events": sorted(events, key=lambda row: row["time"]),
        "catalog": [_listing(random, app) for app in apps],
        "labels": [row for niche in niches for row in _editors_lists(random, niche)],
    }


def _apps(random: Random, niche_number: int) -> Iterator[_App]:
    niche = NICHES[niche_number]
    for place, brand in enumerate(random.sample(BRANDS, _APPS_PER_NICHE), 1):
        id = f"{niche_number * _APPS_PER_NICHE + place:04}"
        stars = random.triangular(2.8, 4.9, 4.4)
        reach = random.lognormvariate(0, 0.8) * (stars - 2)
        yield _App(id, brand, niche, random.sample(niche.features, 2), reach, stars)


def _listing(random: Random, app: _App) -> Row:
    features = " and ".join(app.features)
    ending = DEVELOPER_ENDINGS[BRANDS.index(app.brand) % len(DEVELOPER_ENDINGS)]
    return {
        "item": app.id,
        "title": f"{app.brand} {random.choice(app.niche.names)}",
        "category": app.niche.category,
        "developer": f"{app.brand} {ending}",
        "description": f"{app.niche.purpose}, with {features}. {random.choice(CLOSING_LINES)}",
        "size_mb": round(app.niche.typical_mb * random.lognormvariate(0, 0.35), 1),
        "rating": round(app.stars, 1),
    }


def _installs(
    random: Random, user: str, niches: list[list[_App]], hits: list[_App]
) -> Iterator[Row]:
    category = random.choice(NICHES).category
    pull = [12 if niche.category == category else 1 for niche in NICHES]
    installed = random.choices(hits, k=random.randint(0, 2))
    for apps in random.choices(niches, pull, k=random.randint(1, 3)):
        wanted = random.choice(apps[0].niche.features)
        appeal = [app.reach * (5 if wanted in app.features else 1) for app in apps]
        installed += random.choices(apps, appeal, k=random.randint(2, 5))
    for app in dict.fromkeys(installed):
        yield {
            "user": user,
            "item": app.id,
            "rating": min(5, max(1, round(random.gauss(app.stars, 0.9)))),
            "time": _OPENING_DAY + timedelta(seconds=random.randrange(365 * 24 * 3600)),
        }


def _editors_lists(random: Random, apps: list[_App]) -> Iterator[Row]:
    for app in apps[::3]:
        likeness = {
            other.id: len({*app.features} & {*other.features}) + random.gauss(other.stars / 4, 0.3)
            for other in apps
            if other is not app
        }
        for rank, other in enumerate(sorted(likeness, key=lambda id: -likeness[id])[:5], 1):
            yield {"item": app.id, "similar_item": other, "rank": rank}
