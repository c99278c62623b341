"""The report's opening: what each shelf uses, and how it did beside the best simple rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from suchlike.evaluation.validation import Comparison, ValidationResult
from suchlike.model import Model
from suchlike.model.format import BLEND, NEXT_ITEMS, TRENDS, USER_RANKER
from suchlike.model.shelves import SHELVES
from suchlike.recommenders.features.names import COMBINED
from suchlike.recommenders.features.plain_names import plain_name
from suchlike.recommenders.uses import Use
from suchlike.training.tuning.leaderboard import BESTSELLERS, Leaderboard

_SIGNALS_NAMED = 3
_RANKER = "a learned ranker"
_WORDS = {  # a shelf's title, and what ranks it unless a simple rule is better
    Use.NEW: ("For you", _RANKER),
    Use.ALL: ("For you, with items bought before", _RANKER),
    Use.AGAIN: ("Buy again", _RANKER),
    Use.VISIT: ("Next in a visit", _RANKER),
    "audience": ("Audience", "users' recent events on the item and on those like it"),
    "together": ("Bought together", "a learned blend of counts of shared orders"),
}
_UNTESTED = "It was not tested on held-out data, so there is no score."


@dataclass(frozen=True)
class Overview:
    title: str
    uses: str  # what serves the shelf
    text: str
    scores: Mapping[str, float] = field(default_factory=dict)  # that of what serves it comes first
    metric: str = ""

    @property
    def bestsellers_win(self) -> bool:
        own = next(iter(self.scores.values()), 0)
        return any(score >= own for name, score in self.scores.items() if BESTSELLERS in name)


def overviews(model: Model, *, names_columns: bool) -> Iterator[Overview]:
    metadata = model.file.metadata
    validation, boards, info = metadata.validation, metadata.leaderboards, model.info()
    if BLEND in validation:
        yield _of_blend(validation[BLEND], names_columns)
    else:
        yield _of_measure("Similar items", info["shelves"], boards.get("shelves"))

    by_use = validation[NEXT_ITEMS].by_use if NEXT_ITEMS in validation else {}
    if model.file.has_section(USER_RANKER) and (test := validation[USER_RANKER].comparison):
        by_use = {Use.NEW: test}
    if metadata.counts.users and not by_use:
        yield _of_measure("For you", info["recommendations"], boards.get("recommendations"))
    for use, comparison in by_use.items():
        yield _of_ranker(*_WORDS[use], comparison, comparison.best_baseline)
    for name in filter(validation.__contains__, SHELVES):
        test, notes = validation[name].comparison, validation[name].notes
        # An audience gives way to its simple rule only if that is significantly better.
        if test and name in _WORDS and (name != "audience" or test.wins):
            yield _of_ranker(*_WORDS[name], test, test.best_baseline)
        else:
            title, text = _WORDS.get(name, [name.capitalize()])[0], " ".join(notes)
            yield Overview(title, text.removeprefix(f"{title}: ").rstrip("."), text)
    if metadata.counts.events:
        recent = ", with recent events counting more" * model.file.has_section(TRENDS)
        rule = f"what most people took{recent}"
        yield Overview("Popular now", rule, f"It is a simple rule: {rule}.")


def _of_blend(result: ValidationResult, names_columns: bool) -> Overview:
    signals, blend = (
        [plain_name(name) for name in result.shares if name != COMBINED],
        "a blend of several signals",
    )
    if names_columns and len(signals) > 1:
        blend += f", led by {_listed(signals[:_SIGNALS_NAMED])}"
    if (test := result.comparison) is None:
        return Overview("Similar items", blend, f"It uses {blend}. {_UNTESTED}")
    rule = f"{plain_name(test.best_baseline) if names_columns else 'one signal'} alone"
    return _of_ranker("Similar items", blend if test.wins else "a blend", test, rule)


def _of_ranker(title: str, ranker: str, test: Comparison, rule: str) -> Overview:
    """`rule` is what to call the best baseline, which serves if the ranker is no better."""
    metric = "ndcg" if "ndcg" in test.ranker else next(iter(test.ranker))
    own, rules = test.ranker[metric], {rule: test.baselines[test.best_baseline][metric]}
    rules |= {name: means[metric] for name, means in test.baselines.items() if BESTSELLERS in name}
    cases = f"{test.queries:,} {'held-out ' * ('orders' not in test.noun)}{test.noun}"
    if test.wins:
        uses, scores = ranker, {"this shelf": own} | rules
        text = f"It uses {ranker}. {_verdict(cases, own, rules, {rule: test.gain[1:]})}"
    else:
        uses, scores = rule, rules | {ranker: own}
        text = f"It uses a simple rule, {rule}: on {cases}, {ranker} did no better."
    return Overview(title, uses, text, scores, f"NDCG@{test.k}" if metric == "ndcg" else metric)


def _of_measure(title: str, description: str, board: Leaderboard | None) -> Overview:
    uses = f"It uses this measure: {description}."
    if board is None:
        return Overview(title, description, f"{uses} {_UNTESTED}")
    chosen = next(each for each in board["standings"] if each["role"] == "chosen")
    popular = next(each for each in board["standings"] if each["name"] == BESTSELLERS)
    score, lead = chosen["ndcg"]["mean"] or 0, chosen["over_cosine"]
    rules = {BESTSELLERS: popular["ndcg"]["mean"] or 0}
    if lead["mean"]:  # or else it is the cosine
        rules["plain cosine"] = score - lead["mean"]
    intervals = {"plain cosine": (lead["low"] or 0, lead["high"] or 0)}
    verdict = _verdict(f"{board['queries']:,} held-out {board['noun']}", score, rules, intervals)
    return Overview(
        title,
        description,
        f"{uses} {verdict}",
        {"this shelf": score} | rules,
        f"NDCG@{board['cut']}",
    )


def _verdict(
    cases: str, own: float, rules: Mapping[str, float], gains: Mapping[str, tuple[float, float]]
) -> str:
    """`gains` are the 95 % intervals of the gain over a rule, where one is known."""
    rule, score = max(rules.items(), key=lambda each: each[1])
    low, high = gains.get(rule, (own - score, own - score))
    by = f", by {abs(own / score - 1):.0%}" if score > 0 else ""
    text = f"On {cases} it {'beats' if own > score else 'trails'} the best simple rule, {rule}{by}"
    if own == score:
        return f"On {cases} it is level with the best simple rule, {rule}."
    return f"{text}, which is within the margin of error." if low <= 0 <= high else f"{text}."


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
