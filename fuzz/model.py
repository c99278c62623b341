"""A damaged file gives the sound one's answers or an InputError. A forged one never crashes.

A forged file has the right checksums over the wrong contents.
"""

import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import atheris
import numpy as np
import polars as pl
from running import fuzz, with_odd_part

import suchlike
from suchlike.core.storage import Archive, checked, estimators, sections, validation
from suchlike.model import format, migrations

ODD_FACTS = [None, 0, -1, 1, 7, 2**31, 2**70, 0.5, True, "", "users", "items", [], [1], {}]
RANDOM = np.random.default_rng(0)
X, GROUPS = RANDOM.random((60, 5)), [10] * 6
FRAME, Y = pl.DataFrame((X * 4).astype(int).astype(str)), X[:, 0] > 0.5
Uses = list[Callable[[Path], object]]


def on_model(ask: Callable[[suchlike.Model, str, str], object]) -> Callable[[Path], object]:
    def use(path: Path) -> object:
        model = suchlike.load(path)
        return ask(model, model.file.items.texts[0], model.file.users.texts[0])

    return use


MODEL_USES: Uses = [
    on_model(lambda m, item, user: (m.verify(), m.info(), m.title(item))),
    on_model(lambda m, item, user: (m.similar(item, 1), m.recommend(user), m.recommend("new"))),
    on_model(lambda m, item, user: m.similar(item, 50, explain=True)),
    on_model(lambda m, item, user: m.similar(item, different="title", sold_within=9)),
    on_model(lambda m, item, user: m.similar({"title": "Thing"})),
    on_model(lambda m, item, user: m.similar_users(user)),
    on_model(lambda m, item, user: m.recommend(user, items=item, explain=True)),
    on_model(lambda m, item, user: m.together([item, "8"], 60, explain=True, diversity=0.5)),
    on_model(lambda m, item, user: (m.together(item), m.again(user, explain=True))),
    on_model(lambda m, item, user: (m.trending(explain=True), m.trending(rising=True))),
    on_model(lambda m, item, user: m.audience(item, explain=True)),
    on_model(lambda m, item, user: m.rerank([item, "4", "8"], user, after="20", explain=True)),
    on_model(lambda m, item, user: (m.similar("4"), m.recommend(items=["4", item]))),
    on_model(lambda m, *_: [m.to_frame(what).rows() for what in ("items", "recommendations")]),
    on_model(lambda m, item, user: suchlike.update(m, remove_users=user).similar(item)),
]


def samples(folder: Path) -> Iterator[tuple[Path, Uses]]:
    pattern = os.environ.get("MODELS", "**/*.model")  # such as released/0.3/*.model
    for path in sorted((Path(__file__).parents[1] / "tests").glob(pattern)):
        yield path, MODEL_USES
    user, item = RANDOM.integers(40, size=(2, 400))
    events = pl.DataFrame({"user": user, "item": item, "rating": (user + item) % 5 + 1})
    shelf = [f"Home > Room {n % 4} > Shelf {n % 8}" for n in range(60)]
    catalog = pl.DataFrame({"item": range(60), "title": shelf, "path": shelf, "vector": X.tolist()})
    rich = suchlike.fit(events, catalog=catalog, kinds={"path": "path"}, normalize="centered", k=5)
    rich.save(folder / "rich")
    yield folder / "rich", MODEL_USES
    for kind, given, settings in [
        (suchlike.SimListMKL, X, {"group": GROUPS}),
        (suchlike.OKWL, X, {"group": GROUPS}),
        (suchlike.FM, FRAME, {}),
        (suchlike.FFM, FRAME, {}),
    ]:
        kind().fit(given, Y, **settings).save(folder / kind.__name__)

        def use(path: Path, kind: Any = kind, given: Any = given, more: Any = settings) -> object:
            loaded = kind.load(path)
            if hasattr(loaded, "partial_fit"):
                loaded.partial_fit(given, Y, **more)
            return loaded.predict(given).tolist(), more and loaded.contributions(given).tolist()

        yield folder / kind.__name__, [use]


def damaged(content: bytes, source: atheris.FuzzedDataProvider) -> bytes:
    at = source.ConsumeIntInRange(0, len(content) - 1)
    flipped = bytes([content[at] ^ source.ConsumeIntInRange(1, 255)])
    middle, end = source.PickValueInList([(flipped, at + 1), (bytes(4096), at + 4096), (b"", None)])
    return content[:at] + middle + (content[end:] if end else b"")


def forged(archive: Archive, source: atheris.FuzzedDataProvider) -> Archive:
    arrays = archive.verified()
    if not source.ConsumeIntInRange(0, 3):
        return replace(
            archive, facts=with_odd_part(archive.facts, ODD_FACTS, source) or {}, arrays=arrays
        )
    name = source.PickValueInList([*arrays])
    array, way = arrays.pop(name).copy(), source.ConsumeIntInRange(0, 7)
    at = source.ConsumeIntInRange(0, max(len(array) - 1, 0))
    if array.tobytes().startswith(b'{"'):  # an estimator's description
        text = json.dumps(with_odd_part(json.loads(array.tobytes()), ODD_FACTS, source))
        arrays[name] = np.frombuffer(text.encode(), np.uint8)
    elif way > 3:
        entry = source.PickValueInList([0, 1, -1, 100, 2**30, 1e38, np.inf, np.nan])
        array[at : None if way == 7 else at + 1] = np.array(entry).astype(array.dtype)
        arrays[name] = array
    elif way:
        arrays[name] = [array[:at], array[::-1], array.astype(np.int16)][way - 1]
    return replace(archive, arrays=arrays)


def attempt(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    sound, uses, answers = source.PickValueInList(SAMPLES)
    if source.ConsumeIntInRange(0, 3):
        forged(Archive.open(sound), source).save(FILE)
        for use in uses:
            with suppress(Exception):
                use(FILE)
        return
    FILE.write_bytes(damaged(sound.read_bytes(), source))
    for use, answer in zip(uses, answers, strict=True):
        assert outcome(use, FILE) in (answer, None)


def outcome(use: Callable[[Path], object], path: Path) -> object:
    with suppress(suchlike.InputError):
        return use(path)
    return None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        FILE = Path(folder, "tried")
        SAMPLES = [
            (p, uses, [outcome(use, p) for use in uses]) for p, uses in samples(Path(folder))
        ]
        fuzz(attempt, checked, estimators, sections, validation, format, migrations)
