"""Brings a model of an earlier format up to date as it is opened. No array is read or changed."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from suchlike.core.storage import Archive

Meta = Mapping[str, Any]

# A pickled model of format 1 names this module, just after the one that imports ours.
sys.modules["suchlike.storage.archive"] = sys.modules[Archive.__module__]

_OLD_NAME, _NEW_NAME = "overall likeness", "combined similarity"


def migrate(archive: Archive) -> Archive:
    return _from_format_1(archive) if archive.version == 1 else archive


def _from_format_1(archive: Archive) -> Archive:
    """Format 2 has one table of options, and one form for both learned rankers."""
    meta = _renamed(archive.facts)
    options = meta.pop("request") | meta.pop("layout")
    options |= {name: meta.pop(name) for name in ("rules", "shelves_only")}
    sections = {"columns": meta.pop("columns")} if "columns" in meta else {}
    if blend := meta.pop("blend", None):
        sections["blend"] = _blend(blend, "columns" in sections)
    if stage := meta.pop("stage", None):
        has_catalog = "stage.catalog.indptr" in archive.arrays
        sections["user_ranker"] = _user_ranker(stage, meta["recommendations"]["by"], has_catalog)
    verdicts, validation = meta.pop("verdicts"), {}
    for old, new in ("blend", "blend"), ("stage", "user_ranker"):
        if old in verdicts:
            validation[new] = _validation(verdicts[old])
    meta |= {"options": options, "sections": sections, "validation": validation}
    meta["cleans_events"] = False
    arrays = {
        f"user_ranker.{name[6:]}" if name.startswith("stage.") else name: array
        for name, array in archive.arrays.items()
    }
    return replace(archive, facts=meta, arrays=arrays, version=2)


def _renamed(meta: Meta) -> dict[str, Any]:
    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {renamed(key): renamed(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(renamed, value))
        return value.replace(_OLD_NAME, _NEW_NAME) if isinstance(value, str) else value

    learned = {"blend", "verdicts", "shelves"}
    return {name: renamed(part) if name in learned else part for name, part in meta.items()}


def _blend(blend: Meta, has_columns: bool) -> dict[str, Any]:
    scorer = blend["scorer"]
    return {
        "scorer": _scorer(scorer),
        "factors": blend["factors"],
        "default": blend["rule"] and _scorer(blend["rule"]),
        # Release 0.1 imputed nothing, which puts an item with missing columns on many shelves.
        "outdated": bool(scorer["learner"] and has_columns and not scorer.get("blanks")),
    }


def _scorer(scorer: Meta) -> dict[str, Any]:
    same = "weights", "inputs", "scale", "stand_in", "usual", "lead"
    return {name: scorer[name] for name in same} | {
        "learners": [scorer["learner"]] if scorer["learner"] else [],
        "imputed": scorer.get("blanks", []),
        "link": "logistic",
    }


def _user_ranker(stage: Meta, by: str, has_catalog: bool) -> dict[str, Any]:
    uses = stage["uses"]
    sources = ["fusion", "first stage", "user neighbors", "item neighbors", "low rank"]
    scorer = {"weights": [], "imputed": [], "scale": 1, "stand_in": 0, "usual": 0, "lead": None}
    return {
        "sources": [*sources, "popularity", *["trends"] * uses["trends"]],
        "times": uses["times"],
        "values": uses["values"],
        "scorer": scorer
        | {
            "learners": [f"ranker{number}" for number in range(stage["rankers"])],
            "inputs": _inputs_in_order(uses, by, has_catalog),
            "link": "arctan",
        },
    }


def _inputs_in_order(uses: Meta, by: str, has_catalog: bool) -> list[list[str]]:
    """Format 1 knew the second stage's features by position: plain, relative, then ranks."""
    items, users, low_rank = "similar items", "similar users", "low-rank model"
    tables = [(items, "walk"), (items, "mutual"), *[("catalogue", "catalog")] * has_catalog]
    ways = ["newest", "newer"] * uses["times"] + ["liked"] * uses["values"]
    trends = [f"{what}, {share}%" for share in (1, 4, 15) for what in ("sales", "growth")]
    first = [["agreement", "fused"], [items if by == "items" else users, "first stage"]]

    def under(signal: str, *names: str) -> list[list[str]]:
        return [[signal, name] for name in names]

    plain = [[signal, f"{table}, largest"] for signal, table in tables]
    plain += under(items, "mutual, had", "walk, had") + under(users, "share of its people")
    plain += under(low_rank, "nearest cosine", "unexplained")
    plain += under("popularity", "people", "against theirs", "activity", "history")
    plain += under("recency", *trends, "age") * uses["trends"]
    relative = [*first]
    for signal, table in tables:
        relative += under(signal, table, f"{table}, rare", f"{table}, common")
        for way in ways:
            relative += under(
                "recency" if way != "liked" and signal == items else signal, f"{table}, {way}"
            )
    relative += under(items, "mutual, offered", "walk, offered", "onward")
    relative += under(users, "squared", "closest", "by rank", "light", "lightest", "heavy")
    relative += under(users, "discounted") + under(low_rank, "coarse", "fine")
    relative += [[low_rank if way == "liked" else "recency", f"fine, {way}"] for way in ways]
    relative += under(low_rank, "wide density", "narrow density")
    ranked = [*first, *tables, (items, "onward"), (users, "discounted"), (low_rank, "fine")]
    return plain + relative + [[signal, f"{name}, rank"] for signal, name in ranked]


def _validation(verdict: Meta) -> dict[str, Any]:
    comparison = None
    if verdict.get("gain"):
        if "singles" in verdict:
            comparison = {"k": 10, "noun": "items", "queries": verdict["queries"]}
            ranker, baselines, best = verdict["blend"], verdict["singles"], verdict["best_single"]
        else:
            comparison, best = (
                {"k": 20, "noun": "users", "queries": verdict["users"]},
                "the first stage",
            )
            ranker, baselines = verdict["second"], {best: verdict["first"]}
        gain = [verdict["gain"]["ndcg"][part] for part in ("mean", "low", "high")]
        comparison |= {
            "ranker": ranker,
            "baselines": baselines,
            "best_baseline": best,
            "gain": gain,
        }
    return {
        "notes": verdict["notes"],
        "comparison": comparison,
        "shares": verdict.get("shares", {}),
    }
