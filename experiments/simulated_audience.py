"""Does learning from clicks pay? A SIMULATED audience, with the tastes of real held-out people.

    uv run python experiments/simulated_audience.py RATINGS.csv [--measure cosine] [--seed 1]

Half of the file's users give the model its events. The other half are the audience, and like what
they rated 4 or more. A visit, under a new id, lands on an item that its person likes and is shown
ten similar ones. It looks at position p with chance 1/p, and clicks what it looks at and likes.
The site reports that view and those clicks. Each night a learner runs the real `update --journal`.
All see the same visits and the same luck.
"""

import argparse
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import msgspec
import numpy as np
import polars as pl

import suchlike
from suchlike.data.journal import Entry, now, open_journal
from suchlike.evaluation.significance import Estimate, paired
from suchlike.server.live.answers import explored
from suchlike.server.live.writer import Shown
from suchlike.server.main import EXPLORE
from suchlike.training.live import clicks

SHOWN = 10
LOOKS = 1 / np.arange(1, SHOWN + 1)
JUDGED_NIGHTS = 5  # the last
# What each learner has in place of a part of the real one.
LEARNERS = {
    "frozen": None,
    "events only": patch.object(clicks, "_learned", lambda *_: {}),
    "ignores position": patch.object(clicks, "position_bias", lambda _: 0.0),
    "ignores position, always kept": patch.multiple(
        clicks,
        position_bias=lambda _: 0.0,
        MACHINES={"FM": suchlike.FM},
        _gain=lambda *_: Estimate(1, 1, 1, 0),
    ),
    "corrects for position": nullcontext(),
}


def visit_all(model, journal, tastes, visits, explore, seed):
    """Each visit's person and clicks, and the items that were shown without exploring."""
    rng, answers, events, outcomes, covered = np.random.default_rng(seed), [], [], [], set()
    for number in range(visits):
        person, looks = rng.integers(len(tastes)), rng.random(SHOWN) < LOOKS
        about, visitor = tastes[person][rng.integers(len(tastes[person]))], f"{seed} {number}"
        if shuffled := bool(rng.random() < explore):
            matches = explored(model, partial(model.similar, about), SHOWN, Random(visitor))
        else:
            matches = model.similar(about, SHOWN)
            covered.update(match.id for match in matches)
        items, time = [match.id for match in matches], now()
        answers.append(
            Shown(visitor, time, "similar", items, visitor, None, about, ranks=matches.ranks)
        )
        answers[-1].shuffled = shuffled
        clicked = [i for i, seen in zip(items, looks, strict=False) if seen and i in tastes[person]]
        events.append(Entry(None, visitor, about, "view", time, None))
        events += [Entry(None, visitor, item, "click", time, visitor) for item in clicked]
        outcomes.append((person, len(clicked)))
    with open_journal(journal, create=True) as opened:
        opened.append([events], msgspec.json.Encoder().encode_lines(answers).decode())
    return np.array(outcomes), covered


def run(model, learner, tastes, options):
    """Clicks a visit by night, by person over the judged nights, and the last night's coverage."""
    nightly, clicks_of, visits_of = [], np.zeros(len(tastes)), np.zeros(len(tastes))
    with TemporaryDirectory() as folder:
        journal, explore = Path(folder, "live.db"), EXPLORE if learner else 0
        for night in range(options.nights + 1):
            if night and learner:
                with learner:
                    model = suchlike.update(model, journal=journal, threads=1)
            seed = options.seed, night
            outcomes, covered = visit_all(model, journal, tastes, options.visits, explore, seed)
            nightly.append(outcomes[:, 1].mean())
            if night > options.nights - JUDGED_NIGHTS:
                clicks_of += np.bincount(*outcomes.T, len(tastes))
                visits_of += np.bincount(outcomes[:, 0], minlength=len(tastes))
    return nightly, clicks_of / visits_of.mean(), len(covered)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ratings", help="a CSV file with user, item and rating")
    for name, default in ("nights", 20), ("visits", 3000), ("seed", 0):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--measure", help="by default, the fit chooses")
    parser.add_argument("--learner", action="append", choices=LEARNERS)
    options = parser.parse_args()

    ratings = pl.read_csv(options.ratings, schema_overrides={"item": pl.String})
    liked = ratings.filter(pl.col("rating") >= 4).select("user", "item")
    known = liked["user"].unique().sort().sample(fraction=0.5, seed=options.seed).implode()
    model = suchlike.fit(liked.filter(pl.col("user").is_in(known)), measure=options.measure)
    audience = liked.filter(
        ~pl.col("user").is_in(known), pl.col("item").is_in(model.events().items.implode())
    )
    tastes = audience.group_by("user", maintain_order=True).agg("item")["item"].to_list()

    print(f"Simulated: {len(tastes):,} people, {options.visits:,} visits a day. {model}\n")
    print("| Learner | Clicks a visit | In the last nights | The last row leads by | Items shown |")
    print("|---|---|--:|--:|--:|")
    runs = {
        name: run(model, LEARNERS[name], tastes, options) for name in options.learner or LEARNERS
    }
    *_, (_, best, _) = runs.values()
    for name, (nightly, by_person, covered) in runs.items():
        lead, low, high, _ = paired(best, by_person)
        curve = " ".join(f"{rate:.3f}" for rate in nightly[:: max(options.nights // 4, 1)])
        cells = (
            f"{by_person.mean():.3f}",
            f"{lead:+.3f} ({low:+.3f} to {high:+.3f})",
            f"{covered:,}",
        )
        print(f"| {name} | {curve} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
