"""Any rule, as a flag, a query string, a JSON body or TOML, is applied or refused cleanly."""

import asyncio
import json
import math
import tempfile
import warnings
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import atheris
from running import fuzz

import suchlike
from suchlike.core.options import declared
from suchlike.data import facets
from suchlike.model import config, options
from suchlike.model.rules import compiler, rules
from suchlike.server import parsing
from suchlike.server.handlers import RefusedError
from suchlike.server.schemas import IN_BODIES, IN_URLS
from suchlike.training.keywords import read_options

MODEL = suchlike.load(Path(__file__).parents[1] / "tests/model/format-1-learned.model")
RULES = [*declared(rules.RuleKeywords)]
SETTINGS = [*declared(options.FitKeywords), "catalog"]
WORDS = [*"=<>|-.017 \0²", "!=", ">=", "..", "price", "tags", "title", "theme1", "2026-02-30"]
WORDS += ["nan", "inf", "1e999", "9" * 400, "9" * 5000, "[", "]", "{", "}", "'", "\ud800"]
NUMBERS = [0, 1, 2, -1, 0.5, 1e-320, 1e308, 2**63, 10**400, math.inf, math.nan, True, False]


def text(source: atheris.FuzzedDataProvider) -> str:
    words = [source.PickValueInList(WORDS) for _ in range(source.ConsumeIntInRange(0, 6))]
    return "".join(words) + source.ConsumeUnicode(source.PickValueInList([0, 0, 0, 8]))


def value(source: atheris.FuzzedDataProvider, depth: int = 0) -> Any:
    shape = source.ConsumeIntInRange(0, 4 if depth < 3 else 2)
    if shape <= 2:
        return text(source) if shape else source.PickValueInList(NUMBERS)
    inner = [value(source, depth + 1) for _ in range(source.ConsumeIntInRange(0, 2))]
    return inner if shape == 3 else {text(source): each for each in inner}


def toml(given: Any) -> str:
    if isinstance(given, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(given[key])}" for key in given) + "}"
    if isinstance(given, list):
        return f"[{', '.join(map(toml, given))}]"
    return repr(given) if isinstance(given, float) else json.dumps(given)


def rules_by(way: str, given: dict[str, Any], source: atheris.FuzzedDataProvider) -> dict[str, Any]:
    if way == "query":
        line = urlencode({"item": 0, **given}, doseq=True, errors="surrogatepass").encode()
        return parsing.from_query_string(line + source.ConsumeBytes(9), IN_URLS["similar"]).rules()
    if way == "body":
        body = json.dumps({"item": 0, **given}).encode()
        read = parsing.from_body(
            lambda: asyncio.sleep(0, {"body": body}), b"0", IN_BODIES["similar"]
        )
        return asyncio.run(read).rules()
    if way == "file":
        setting = f"{source.PickValueInList(SETTINGS)} = {toml(value(source))}\n"
        lines = setting * source.ConsumeBool() + f"rules = {toml(given)}\n"
        Path("shop.toml").write_bytes(lines.encode() + source.ConsumeBytes(40))
        settings, *_ = read_options({"config": "shop.toml"}, None, None)
        return json.loads(json.dumps(settings.rules))  # as a model records them
    return given


def attempt(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    way = source.PickValueInList(["keywords", "query", "body", "file"])
    count = source.ConsumeIntInRange(1, 2)
    given = {source.PickValueInList(RULES): value(source) for _ in range(count)}
    with suppress(suchlike.InputError, RefusedError):
        asked = rules_by(way, given, source)
        for found in MODEL.similar(0, 3, **asked), MODEL.recommend(0, 3, **asked):
            assert len(dict(found)) == len(found) <= 3, asked
            assert all(math.isfinite(score) for _, score in found), asked


if __name__ == "__main__":
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        fuzz(attempt, config, facets, parsing, compiler, options, rules)
