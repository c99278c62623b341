"""The cases that everything.py times. A name in braces is a file of the shop, or a random id."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cache, partial

import engine
import peers
import places
import ranking
import serving
from interfaces import as_command, as_script, flags, in_python, over_http, per_question
from shop import MODELS

import suchlike
from suchlike.model.shelves import SHELVES
from suchlike.ranking import LEARNERS

PYTHON, COMMAND, HTTP = "Python", "command", "HTTP"


@dataclass
class Case:
    """For each interface a timer, and those of the peers by name."""

    timers: dict
    peers: dict = field(default_factory=dict)
    prepare: object = None  # a function of the shop, which is not timed

    def beside(self, name, peer, *arguments, route=None):
        """Adds a function of peers.py, with a route if `peers.service` has one for it."""

        def call(shop, question=None):
            return partial(peer, *(shop.fill(each, question) for each in arguments))

        is_query = HTTP in self.timers
        timer = per_question(call) if is_query else in_python(lambda shop: call(shop)())
        self.peers = {PYTHON: {name: timer}, COMMAND: {name: as_script(peer, *arguments)}}
        if route:
            timer = over_http(lambda shop: serving.peer_server(shop.folder), *route)
            self.peers[HTTP] = {f"FastAPI + {name}": timer}
        return self

    def in_python_only(self):
        """For work so long that the command would add only its start to it."""
        del self.timers[COMMAND]
        return self


def job(python, command):
    return Case({PYTHON: in_python(python), COMMAND: as_command(command)})


def fit(model):
    """From CSV files to a saved model."""
    return job(lambda shop: shop.fit(model), lambda shop: _fit_line(shop, shop.fill(MODELS[model])))


def fit_from(source):
    """From a store or a platform's export to a saved model, with cosine."""
    given = cache(lambda shop: places.SOURCES[source](shop) | {"measure": "cosine"})
    case = job(
        lambda shop: suchlike.fit(**given(shop)).save(shop.folder / "source.model"),
        lambda shop: _fit_line(shop, given(shop)),
    )
    return replace(case, prepare=given)


def _fit_line(shop, keywords):
    events = [(given := dict(keywords)).pop("events", None)]
    return "fit", *filter(None, events), *flags(given), "-o", shop.folder / "command.model"


def query(model, method, **keywords):
    """One list of ten. The three interfaces name its keywords alike."""
    subject = None if method == "trending" else next(iter(SHELVES[method].inputs))

    def python(shop, question):
        given = shop.fill(keywords, question)
        given |= {subject: given.pop("record")} if "record" in given else {}
        return partial(getattr(shop.model(model), method), **given)

    def command(shop):
        given = shop.fill(keywords) | ({"users": True} if method == "similar_users" else {})
        ids = given.pop(subject, [])
        ids = ids if isinstance(ids, list) else [ids]
        return method.removesuffix("_users"), shop.path(model), *ids, *flags(given)

    sent = {name: value for name, value in keywords.items() if name != "config"}
    settings = {name: keywords[name] for name in keywords.keys() & {"config"}}
    http = route(model, SHELVES[method].command, sent, **settings).timers
    return Case({PYTHON: per_question(python), COMMAND: as_command(command)} | http)


def route(model, name, sent, **settings):
    def server(shop):
        return ["suchlike", "serve", shop.path(model), *flags(shop.fill(settings))], {}

    return Case({HTTP: over_http(server, f"/v1/{name}", sent)})


def export_to(sink):
    place = places.SINKS[sink]
    case = job(
        lambda shop: shop.model("plain").export(place(shop), force=True),
        lambda shop: ("export", shop.path("plain"), "-o", place(shop), "--force"),
    )
    return replace(case, prepare=place)


def export(model, name, **keywords):
    def python(shop):
        shop.model(model).export(shop.folder / name, **shop.fill(keywords))

    def command(shop):
        return "export", shop.path(model), "-o", shop.folder / name, *flags(shop.fill(keywords))

    case = replace(job(python, command), prepare=lambda shop: shop.model(model))
    if model != "plain" or keywords.keys() - {"what"}:
        return case
    what = keywords.get("what", "items")
    peer = "pandas" if what == "items" else "similaripy + pandas"
    return case.beside(peer, peers.export, "{folder}", what, name)


def update(model, *, from_journal=False):
    """With 1 % more events. A repeat merges the same rows again, and fits as much."""

    def given(shop):
        path = shutil.copy(shop.path(model), shop.folder / "updated.model")
        if from_journal:
            return [path], {"journal": places.journal(shop)}
        return [path, shop.files["later"]], {}

    def python(shop):
        arguments, keywords = given(shop)
        suchlike.update(*arguments, **keywords)

    def command(shop):
        arguments, keywords = given(shop)
        return "update", *arguments, *flags(keywords)

    return replace(job(python, command), prepare=given)


def evaluate(model, **keywords):
    return job(
        lambda shop: suchlike.evaluate(shop.path(model), **shop.fill(keywords)),
        lambda shop: ("evaluate", shop.path(model), *flags(shop.fill(keywords))),
    )


def info(model):
    """It verifies every checksum."""
    return job(
        lambda shop: suchlike.load(shop.path(model)).verify(),
        lambda shop: ("info", shop.path(model)),
    )


def compare():
    return job(
        lambda shop: suchlike.compare(shop.files["events"]),
        lambda shop: ("compare", shop.files["events"]),
    )


def load(model):
    timer = in_python(lambda shop: suchlike.load(shop.path(model)))
    return Case({PYTHON: timer}).beside("implicit", peers.load, "{folder}")


def neighbors(k):
    def timer(contender):
        prepared = cache(lambda shop: contender(shop.matrix, k))
        return in_python(lambda shop: prepared(shop)())

    rivals = {name: timer(peer) for name, peer in engine.PEERS.items() if name != "lenskit"}
    return Case({PYTHON: timer(engine.ours)}, {PYTHON: rivals})


def learner(name):
    """Training. The command reads a LETOR file too, and is timed for the default learner."""

    def timer(make):
        return in_python(lambda shop: make(threads=2).fit(*shop.lists[:2], group=shop.lists[2]))

    case = Case({PYTHON: timer(LEARNERS[name])})
    if name == "SimListMKL":
        case.peers[PYTHON] = {"XGBoost": timer(ranking.xgboost_ranker)}
        case.timers[COMMAND] = as_command(
            lambda shop: ("rank", "train", shop.files["letor"], "-o", shop.folder / "learner")
        )
    return case


def machine(name):
    """Three epochs over 39 fields. xLearn and PyTorch need an environment: factorization.py."""

    def command(shop):
        settings = "--param", "epochs=3", "--value", "clicked", "-o", shop.folder / name
        return "fm", "train", shop.files["clicks"], "--model", name, *settings

    return job(lambda shop: getattr(suchlike, name)(epochs=3).fit(*shop.clicks), command)


ITEM, USER = {"item": "{item}"}, {"user": "{user}"}
PAGE, LIVE = ["{item}", "{other}", *map(str, range(28))], {"journal": "{folder}/live.db"}
REFIT = "pandas + similaripy", peers.fit, "{events}", "{folder}"

FEATURES = {
    "fit a measure": fit("plain").beside(*REFIT),
    "fit with the choice": fit("chosen").in_python_only(),
    "fit orders, with every shelf": fit("orders").in_python_only(),
    "fit a catalogue alone": fit("catalogue").beside("TF-IDF", peers.tfidf, "{catalog}"),
    "fit events and a catalogue": fit("blend").in_python_only(),
    "fit with labels too": fit("labelled").in_python_only(),
    "fit --thorough": fit("thorough").in_python_only(),
    **{f"fit from {source}": fit_from(source) for source in places.SOURCES},
    "load": load("plain"),
    "info": info("plain"),
    "similar": query("plain", "similar", **ITEM).beside(
        "implicit", peers.similar, "{folder}", "{item}", route=("/v1/similar", ITEM)
    ),
    "similar, excluding": query("plain", "similar", **ITEM, exclude="{other}").beside(
        "implicit", peers.similar, "{folder}", "{item}", "{other}"
    ),
    "similar, stock file": query("plain", "similar", **ITEM, config="{rules}"),
    "similar, wide filter": query("blend", "similar", **ITEM, only="stars>1"),
    "similar, narrow filter": query("blend", "similar", **ITEM, only="brand={brand}"),
    "similar, same and capped": query(
        "blend", "similar", **ITEM, same="category", at_most="brand=2"
    ),
    "similar, past k": query("plain", "similar", **ITEM, n=150),
    "similar to a record": query("blend", "similar", record={"title": "{title}"}),
    "similar, explained": query("plain", "similar", **ITEM, explain=True),
    "similar, blend explained": query("blend", "similar", **ITEM, explain=True),
    "similar users": query("plain", "similar_users", **USER).beside(
        "SciPy", peers.similar_users, "{folder}", "{user}"
    ),
    "recommend for a user": query("plain", "recommend", **USER).beside(
        "implicit", peers.recommend, "{folder}", "{user}", route=("/v1/recommend", USER)
    ),
    "recommend for items": query("plain", "recommend", items="{item}"),
    "recommend, stock file": query("plain", "recommend", **USER, config="{rules}"),
    "recommend, explained": query("plain", "recommend", **USER, explain=True),
    "recommend, ranked": query("thorough", "recommend", **USER),
    "next in a visit": query("orders", "recommend", items=["{item}", "{other}"]),
    "together": query("orders", "together", items="{item}"),
    "together, a cart": query("orders", "together", items=["{item}", "{other}"]),
    "again": query("orders", "again", **USER),
    "trending": query("orders", "trending"),
    "trending, rising": query("orders", "trending", rising=True),
    "audience": query("orders", "audience", **ITEM),
    "rerank 30 items": query("orders", "rerank", items=PAGE, **USER),
    "a batch of ten": route("plain", "batch", {"queries": [{"route": "similar", **ITEM}] * 10}),
    "live: an event": route("plain", "events", {"events": [ITEM | USER]}, **LIVE),
    "live: similar, recorded": route("plain", "similar", ITEM | {"visitor": "{user}"}, **LIVE),
    "live: recommend, recorded": route("plain", "recommend", USER, **LIVE),
    "export shelves, CSV": export("plain", "out.csv"),
    "export shelves, Parquet": export("plain", "out.parquet"),
    "export shelves, JSON lines": export("plain", "out.jsonl"),
    "export shelves, SQLite": export("plain", "out.db"),
    **{f"export shelves, {sink}": export_to(sink) for sink in places.SINKS},
    "export shelves under rules": export("blend", "out.csv", only="stars>1", at_most="brand=2"),
    "export similar users": export("plain", "out.csv", what="users"),
    "export recommendations": export("plain", "out.csv", what="recommendations"),
    "export recommendations, stock file": export(
        "plain", "out.csv", what="recommendations", config="{rules}"
    ),
    **{
        f"export {what}": export("orders", "out.csv", what=what)
        for what in ("together", "again", "trending", "audience")
    },
    "update a measure": update("plain").beside(*REFIT),
    "update a blend": update("blend").in_python_only(),
    "update from a journal": update("plain", from_journal=True),
    "evaluate": evaluate("plain", split="user").beside("implicit", peers.evaluate, "{folder}"),
    "compare": compare().in_python_only(),
    "neighbors": neighbors(k=100),
    **{f"train {name}": learner(name) for name in LEARNERS},
    "train FM": machine("FM"),
    **{f"train {name}": machine(name).in_python_only() for name in ("FFM", "DeepFM")},
}
