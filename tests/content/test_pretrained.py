"""Tiny ONNX graphs that pass their input on show what a model is given and how it is pooled."""

import hashlib
import json
from functools import partial

import numpy as np
import pytest
from PIL import Image

from suchlike.content import CatalogSignals
from suchlike.content.pretrained import ImageModel, TextModel
from suchlike.core.errors import InputError
from tests.content.helpers import fit, matrix, serving

pytest.importorskip("onnxruntime")
hub = pytest.importorskip("huggingface_hub")

WORDS = ["?", "query", ":", "red", "hat", "blue"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype(np.float32)
POOLING, PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"


def field(number, *parts):
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    size = [len(body)] if len(body) < 128 else [len(body) & 127 | 128, len(body) >> 7]
    return bytes([number << 3 | 2, *size]) + body


def graph(operator, inputs, input_type, *more):
    """An ONNX model of one node, whose last input is the model's."""

    def tensor(name, type):
        return field(1, name), field(2, field(1, bytes([8, type])))

    node = field(1, *(field(1, name) for name in inputs), field(2, "out"), field(4, operator))
    ends = field(11, *tensor(inputs[-1], input_type)), field(12, *tensor("out", 1))
    return b"\x08\x08" + field(7, node, *ends, *more) + field(8, b"\x10\x0d")


def text_files(table=TABLE):
    """A model that looks each word up in a table, which is stored as external data."""
    location = field(13, field(1, "location"), field(2, "weights.bin"))
    weights = field(
        5, bytes([8, len(WORDS), 8, 4, 16, 1]), field(8, "table"), location, b"\x70\x01"
    )
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    words = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "?"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    return {
        "onnx/model.onnx": graph("Gather", ["table", "input_ids"], 7, weights),
        "onnx/weights.bin": table.tobytes(),
        "tokenizer.json": tokenizer | {"added_tokens": []},
    }


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return str(folder)


def image_model(folder, settings, name="preprocessor_config.json"):
    return written(folder, {"model.onnx": graph("Identity", ["in"], 1), name: settings})


def mean_colour_model(folder):
    settings = {"size": {"height": 8, "width": 8}, "image_mean": [0.5] * 3, "image_std": [1, 2, 4]}
    return image_model(folder, settings)


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({}, TABLE[3:5].mean(axis=0)),
        ({POOLING: {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}}, TABLE[3]),
        ({POOLING: {"pooling_mode_max_tokens": True}}, TABLE[3:5].max(axis=0)),
        ({POOLING: {"pooling_mode": "lasttoken"}}, TABLE[4]),
        ({POOLING: {"pooling_mode": "weightedmean"}}, (TABLE[3] + 2 * TABLE[4]) / 3),
        ({"sentence_bert_config.json": {"max_seq_length": 1}}, TABLE[3]),
        ({"config.json": {"_name_or_path": "intfloat/e5-base-v2"}}, TABLE[1:5].mean(axis=0)),
        (
            {PROMPTS: {"prompts": {"a": "blue "}, "default_prompt_name": "a"}},
            TABLE[3:].mean(axis=0),
        ),
        ({PROMPTS: {"prompts": {"query": "blue ", "document": ""}}}, TABLE[3:5].mean(axis=0)),
    ],
)
def test_text_is_prefixed_and_pooled_as_the_model_says(tmp_path, files, wanted):
    name = written(tmp_path, text_files() | files)
    new = TextModel({"model": name}, is_new=True)
    for model in new, TextModel(json.loads(json.dumps(new.metadata))):
        np.testing.assert_allclose(model.embed("red hat"), wanted, atol=1e-6)
    stored_without_settings = TextModel({"model": name})
    np.testing.assert_allclose(stored_without_settings.embed("red hat"), TABLE[3:5].mean(axis=0))


TIMM = {"input_size": [3, 8, 8], "crop_pct": 0.8, "interpolation": "bilinear", "mean": 0, "std": 1}


@pytest.mark.parametrize(
    ("settings", "resized", "kept"),
    [
        ({"size": 8}, (8, 8), (0, 0, 8, 8)),
        ({"size": {"height": 6, "width": 8}, "resample": 3}, (8, 6), (0, 0, 8, 6)),
        ({"size": 8, "crop_size": 8}, (12, 8), (2, 0, 10, 8)),
        ({"size": {"shortest_edge": 10}, "crop_size": 8, "resample": 3}, (15, 10), (3, 1, 11, 9)),
        ({"size": 8, "crop_size": 4, "do_center_crop": False}, (8, 8), (0, 0, 8, 8)),
        ({"size": 8, "crop_pct": 0.8}, (15, 10), (3, 1, 11, 9)),
        ({"pretrained_cfg": TIMM}, (15, 10), (3, 1, 11, 9)),
    ],
)
def test_images_are_resized_and_cropped_as_the_model_says(tmp_path, settings, resized, kept):
    image = Image.fromarray(
        np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)
    )
    image.save(path := tmp_path / "noise.png")
    name = "config.json" if "pretrained_cfg" in settings else "preprocessor_config.json"
    model = ImageModel({"model": image_model(tmp_path, settings, name)}, is_new=True)
    wanted = np.array(image.resize(resized, settings.get("resample", 2)).crop(kept), int)
    np.testing.assert_allclose(model.pixels(path.read_bytes()), wanted, atol=1)


def test_images_are_stretched_for_signals_stored_without_settings(tmp_path):
    (image := Image.radial_gradient("L").crop((0, 0, 90, 30))).save(path := tmp_path / "wide.png")
    model = ImageModel({"model": image_model(tmp_path, {"size": 10, "crop_size": 8})})
    wanted = np.array(image.convert("RGB").resize((8, 8), Image.Resampling.BILINEAR))
    np.testing.assert_array_equal(model.pixels(path.read_bytes()), wanted)


@pytest.fixture
def commits(tmp_path, monkeypatch):
    """A local hub, where each repository is a list of commits and each commit a dict of files."""
    repositories = {}

    def answer(request):
        name, _, rest = request.path[1:].partition("/resolve/")
        revision, _, path = rest.partition("/")
        if name not in repositories:
            return request.reply(401, b"", {"X-Error-Code": "GatedRepo"})
        number = len(repositories[name]) - 1 if revision == "main" else int(revision)
        headers = {"X-Repo-Commit": f"{number:040}"}
        if path not in repositories[name][number]:
            return request.reply(404, b"", headers | {"X-Error-Code": "EntryNotFound"})
        body = as_bytes(repositories[name][number][path])
        return request.reply(200, body, headers | {"ETag": hashlib.sha1(body).hexdigest()})

    with serving(answer) as address:
        download = partial(hub.hf_hub_download, endpoint=address, cache_dir=tmp_path, token=False)
        monkeypatch.setattr(hub, "hf_hub_download", download)
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        yield repositories


def test_records_use_the_revision_and_settings_of_the_fit(commits):
    commits["maker/source"] = [{"modules.json": [{"type": "Pooling", "path": "p"}]}]
    commits["maker/source"][0]["p/config.json"] = {"pooling_mode": "cls"}
    commits["maker/export"] = [text_files() | {"config.json": {"_name_or_path": "maker/source"}}]
    titles = ["red hat", "blue hat", "hat red"]
    signals = fit({"title": titles}, text_model="maker/export")
    assert signals.notes[-1] == f"Model maker/export at revision {0:040}: cls pooling."
    commits["maker/export"].append(text_files(-TABLE))
    del commits["maker/source"]
    new = CatalogSignals.unpack(*signals.pack()).for_records([{"title": each} for each in titles])
    np.testing.assert_array_equal(matrix(new["text model"]), matrix(signals["text model"]))


def test_a_gated_model_is_named_as_such(commits):
    with pytest.raises(InputError, match=r"'maker/closed' is gated.*HF_TOKEN"):
        fit({"title": ["red hat", "blue hat"]}, text_model="maker/closed")


def test_a_pretrained_image_model_gets_standardised_pixels(pictures):
    Image.new("RGB", (9, 9), "white").save(pictures / "white.png")
    names = ["red.png", "blue.png", "red.png|white.png", "gone.png"]
    signals = fit({"photo": names}, image_folder=pictures, image_model=mean_colour_model(pictures))
    wanted = (np.array([[1, 0, 0], [0, 0, 1], [1, 0.5, 0.5]]) - 0.5) / [1, 2, 4]
    wanted -= wanted.sum(axis=0) / 4
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
    scores = matrix(signals["photo model"])
    np.testing.assert_allclose(scores[:3, :3], wanted @ wanted.T, atol=2e-3)
    assert np.isnan(scores[3]).all()
    new = signals.for_records({"photo": "rose.jpg"}, image_folder=pictures)
    assert new["photo model"].top_k(1).indices.tolist() == [0]


def test_a_pretrained_text_model_knows_synonyms():
    model = "Xenova/all-MiniLM-L6-v2"
    try:
        hub.hf_hub_download(model, "onnx/model.onnx")
    except OSError:
        pytest.skip("the hub cannot be reached")
    signals = fit({"title": ["sofa", "puppy", "laptop", "couch", "dog"]}, text_model=model)
    assert signals["text model"].top_k(1, np.arange(2)).indices.tolist() == [3, 4]
    assert signals.for_records({"title": "computer"})["text model"].top_k(1).indices[0] == 2
