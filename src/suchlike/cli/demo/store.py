"""A seeded app store with structure to find.

Apps fall into niches. People keep to a few niches, mostly within one category, lean towards apps
with the feature that they care for, and now and then install a hit. They buy apps of different
niches in one visit, at times with an add-on and often in the category's season. Some renew one each
month. Editors list the apps of a niche that share the most features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import zip_longest
from random import Random
from typing import Any, NamedTuple

from suchlike.cli.demo.words import (
    BRANDS,
    CLOSING_LINES,
    DEVELOPER_ENDINGS,
    NICHES,
    SEASONS,
    WITH_ADD_ONS,
    Niche,
)

Row = dict[str, Any]

_APPS_PER_NICHE = 15
_USERS = 4000
_OPENING_DAY = datetime(2024, 1, 1)
_DAY, _YEAR = 24 * 3600, 365 * 24 * 3600  # in seconds
_IN_SEASON, _RENEWING = 0.5, 0.2  # shares of the users
_ADDING = 0.15  # of the orders


@dataclass(frozen=True, eq=False)
class _App:
    id: str
    brand: str
    niche: Niche
    features: list[str]
    reach: float
    stars: float


class _Install(NamedTuple):
    app: _App
    rating: int
    second: int  # of the year, unless a season moves it


def generate() -> dict[str, list[Row]]:
    """The rows of the events, the catalogue and the editors' lists: the same on every call."""
    random = Random(0)
    niches = [list(_apps(random, number)) for number in range(len(NICHES))]
    apps = [app for niche in niches for app in niche]
    hits = sorted(apps, key=lambda app: -app.reach)[:40]
    calendar = Random(1)
    # An app's add-on stands in its place in another niche of its category.
    add_ons = {
        app: niches[number - number % 3 + (number + 1) % 3][place]
        for number, niche in enumerate(niches)
        for place, app in enumerate(niche)
        if app.niche.category in WITH_ADD_ONS
    }
    orders = [
        order
        for number in range(_USERS)
        for order in _orders(
            calendar, f"u{number + 1}", [*_installs(random, niches, hits)], add_ons
        )
    ]
    orders.sort(key=lambda order: order[0]["time"])
    events = [row | {"order_id": 10_000 + n} for n, order in enumerate(orders) for row in order]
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


def _installs(random: Random, niches: list[list[_App]], hits: list[_App]) -> Iterator[_Install]:
    category = random.choice(NICHES).category
    pull = [12 if niche.category == category else 1 for niche in NICHES]
    installed = random.choices(hits, k=random.randint(0, 2))
    for apps in random.choices(niches, pull, k=random.randint(1, 3)):
        wanted = random.choice(apps[0].niche.features)
        appeal = [app.reach * (5 if wanted in app.features else 1) for app in apps]
        installed += random.choices(apps, appeal, k=random.randint(2, 5))
    for app in dict.fromkeys(installed):
        rating = min(5, max(1, round(random.gauss(app.stars, 0.9))))
        yield _Install(app, rating, random.randrange(_YEAR))


def _orders(
    random: Random, user: str, installs: list[_Install], add_ons: dict[_App, _App]
) -> Iterator[list[Row]]:
    """Each spans niches, so what is bought together is not what is alike."""
    by_niche: dict[str, list[_Install]] = {}
    for install in installs:
        by_niche.setdefault(install.app.niche.purpose, []).append(install)
    orders = [[*filter(None, order)] for order in zip_longest(*by_niche.values())]
    owned = {install.app for install in installs}
    for order in orders:
        add_on = add_ons.get(order[0].app)
        if add_on and add_on not in owned and random.random() < _ADDING:
            order.append(order[0]._replace(app=add_on, rating=round(add_on.stars)))
    starts = [order[0].second for order in orders]
    if random.random() < _IN_SEASON:
        peak = SEASONS[installs[-1].app.niche.category] * _DAY
        starts = [round(random.gauss(peak, 25 * _DAY)) % _YEAR for _ in orders]
    if random.random() < _RENEWING:
        favorite = max(orders[0], key=lambda install: install.rating)
        renewals = range(starts[0] + 30 * _DAY, _YEAR, 30 * _DAY)[: random.randint(1, 6)]
        orders, starts = orders + [[favorite]] * len(renewals), [*starts, *renewals]
    for order, start in zip(orders, starts, strict=True):
        times = (_OPENING_DAY + timedelta(seconds=start + 90 * n) for n in range(len(order)))
        yield [
            {"user": user, "item": install.app.id, "rating": install.rating, "time": time}
            for install, time in zip(order, times, strict=True)
        ]


def _editors_lists(random: Random, apps: list[_App]) -> Iterator[Row]:
    for app in apps[::3]:
        likeness = {
            other.id: len({*app.features} & {*other.features}) + random.gauss(other.stars / 4, 0.3)
            for other in apps
            if other is not app
        }
        for rank, other in enumerate(sorted(likeness, key=lambda id: -likeness[id])[:5], 1):
            yield {"item": app.id, "similar_item": other, "rank": rank}
