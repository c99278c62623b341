"""Embeds text and images with a pretrained ONNX model, prepared and pooled as its authors did.

A fit stores the model's revision and the settings that it found, and new records use those.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from suchlike.content import decoding
from suchlike.content.model_files import ModelFiles
from suchlike.content.tokens import MAX_CHARACTERS, without_markup
from suchlike.core.errors import InputError
from suchlike.core.extras import require_extra

Vector = NDArray[np.float32]

MAX_TOKENS = 256
_TEXT_GRAPHS = ("onnx/model.onnx", "model.onnx")
_IMAGE_GRAPHS = ("onnx/vision_model.onnx", *_TEXT_GRAPHS)
_POOLED_OUTPUTS = ("sentence_embedding", "text_embeds", "image_embeds")
# From one row per token to one vector. The names are those of Sentence Transformers.
_POOLINGS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.sum(axis=0) / np.sqrt(len(tokens)),
    "weightedmean": lambda tokens: np.average(tokens, 0, np.arange(1, len(tokens) + 1)),
    "lasttoken": lambda tokens: tokens[-1],
}
# These families give the prefix for comparing texts only in their model cards.
_PREFIXES = {r"\be5-(small|base|large)(?!.*instruct)": "query: ", "nomic-embed": "clustering: "}
_CLASS_TOKEN_TEXT_MODELS = r"\bbge-(small|base|large|m3)|arctic-embed"  # if no file says
_CLASS_TOKEN_IMAGE_MODELS = ("vit", "deit", "dinov2", "dinov3")  # their pooler may be untrained


class TextModel:
    """A text model, opened as its `stored` metadata says. A new one finds its own settings."""

    def __init__(self, stored: Mapping[str, Any], *, is_new: bool = False) -> None:
        files = _files(stored)
        self._session = _session(files.graph(_TEXT_GRAPHS))
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(files.need(["tokenizer.json"])))
        self._settings = _text_settings(files) if is_new else stored.get("settings", {})
        max_tokens = self._settings.get("max_tokens", MAX_TOKENS)
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=max_tokens), None
        self._tokenizer = tokenizer.compile()
        self.metadata = {
            "model": files.name,
            "revision": files.revision,
            "settings": self._settings,
        }

    def summary(self) -> str:
        pooling, prefix = " and ".join(self._settings["pooling"]), self._settings["prefix"]
        return f"{pooling} pooling" + f", prefix {prefix!r}" * bool(prefix)

    def embed(self, text: str) -> Vector:
        """Embed one text: no time goes on padding, and no other text affects its vector."""
        prefix = self._settings.get("prefix", "")
        text = prefix + without_markup(text[:MAX_CHARACTERS])
        text = text.lower() if self._settings.get("lower_case") else text
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[np.newaxis],
        }
        inputs = {given.name: known.get(given.name) for given in self._session.get_inputs()}
        skipped = 0
        if prefix and not self._settings["pool_prefix"]:
            skipped = len(self._tokenizer.encode(prefix).ids) - 1  # all but its end marker
        return _run(self._session, inputs, self._settings.get("pooling", ["mean"]), skipped)


class ImageModel:
    """An image model, opened as its `stored` metadata says. A new one finds its own settings."""

    def __init__(self, stored: Mapping[str, Any], *, is_new: bool = False) -> None:
        files = _files(stored)
        self._session = _session(files.graph(_IMAGE_GRAPHS))
        self._settings = _image_settings(files) if is_new else stored.get("settings", {})
        self.metadata = {
            "model": files.name,
            "revision": files.revision,
            "settings": self._settings,
        }
        self._settings = self._settings or _square_settings(files)

    def summary(self) -> str:
        return "images of {} × {} pixels".format(*self._settings["crop"])

    def pixels(self, data: bytes) -> NDArray[np.uint8]:
        """Decode an image file, then resize it and crop its centre."""
        settings = self._settings
        if "side" in settings:
            return decoding.square(data, settings["side"])
        # From twice the size, a JPEG's reduced decoding leaves no trace in the result.
        image = decoding.decode(data, 2 * int(np.max(settings["resize"])), decoding.on_white)
        size, resized, crop = np.array(image.size), settings["resize"], np.array(settings["crop"])
        if isinstance(resized, int):  # the shorter side
            resized = size * resized // size.min()
        # Only the part that is kept is resized, so a long strip takes little memory.
        start = (resized - crop).clip(min=0) // 2
        box = np.array([start, np.minimum(start + crop, resized)]) * size / resized
        return np.asarray(image.resize(tuple(crop), settings["resample"], tuple(box.ravel())))

    def embed(self, pixels: NDArray[np.uint8]) -> Vector:
        mean, std, white = (np.float32(self._settings[key]) for key in ("mean", "std", "white"))
        channels = ((pixels / white - mean) / std).transpose(2, 0, 1)
        channels = channels[::-1] if self._settings.get("bgr") else channels
        inputs = {self._session.get_inputs()[0].name: channels[np.newaxis]}
        return _run(self._session, inputs, self._settings["pooling"])


def _text_settings(files: ModelFiles) -> dict[str, Any]:
    """Read the Sentence Transformers files. An ONNX export that lacks them uses its source's."""
    source = files.settings("config.json").get("_name_or_path") or ""
    names, modules = f"{files.name} {source}".lower(), files.settings("modules.json")
    if not modules and files.revision and re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        with suppress(InputError):  # the source of an open export may be gated
            original = ModelFiles(source)
            modules = original.settings("modules.json")
            files = original if modules else files
    folder = next((each["path"] for each in modules if "Pooling" in each["type"]), "1_Pooling")
    pooling, limits = map(files.settings, [f"{folder}/config.json", "sentence_bert_config.json"])
    modes = pooling.get("pooling_mode") or [
        mode
        for mode in _POOLINGS
        if any(pooling.get(f"pooling_mode_{mode}{end}") for end in ("", "_token", "_tokens"))
    ]
    modes = [modes] if isinstance(modes, str) else modes
    modes = modes or ["cls" if re.search(_CLASS_TOKEN_TEXT_MODELS, names) else "mean"]

    config = files.settings("config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    # Items are compared with items, so the prompt for search queries would be the wrong one.
    prefixes = [prompts.get(name) for name in (config.get("default_prompt_name"), "STS", "sts")]
    prefixes += [prefix for family, prefix in _PREFIXES.items() if re.search(family, names)]
    prefixes += [prompts.get("document"), prompts.get("passage")]
    limit = limits.get("max_seq_length")
    limit = limit or files.settings("tokenizer_config.json").get("model_max_length") or MAX_TOKENS
    return {
        "pooling": [mode.removesuffix("_tokens") for mode in modes],
        "prefix": next(filter(None, prefixes), ""),
        "pool_prefix": pooling.get("include_prompt", True),
        "lower_case": limits.get("do_lower_case", False),
        "max_tokens": min(limit, MAX_TOKENS),
    }


def _image_settings(files: ModelFiles) -> dict[str, Any]:
    """Read the settings of Transformers or timm. `resize` is [width, height] or the short side."""
    model = files.settings("config.json")
    family = model.get("model_type") or model.get("architecture", "")
    if timm := model.get("pretrained_cfg"):
        crop = timm["input_size"][:0:-1]
        resize = [int(side / timm.get("crop_pct", 0.875)) for side in crop]
        config = {"image_mean": timm["mean"], "image_std": timm["std"]}
        config["resample"] = Image.Resampling[timm["interpolation"].upper()].value
        sizes = resize if timm.get("crop_mode") == "squash" else min(resize), crop
    else:
        config = files.settings("preprocessor_config.json", needed=True)
        sizes = _resize_and_crop(config)
    normalizes, rescales = config.get("do_normalize", True), config.get("do_rescale", True)
    return {
        "resize": sizes[0],
        "crop": sizes[1],
        "resample": config.get("resample", Image.Resampling.BILINEAR.value),
        "white": 1 / config.get("rescale_factor", 1 / 255) if rescales else 1,
        "mean": config.get("image_mean", 0) if normalizes else 0,
        "std": config.get("image_std", 1) if normalizes else 1,
        "bgr": config.get("do_flip_channel_order", False),
        "pooling": ["cls"] if family.split("_")[0] in _CLASS_TOKEN_IMAGE_MODELS else ["pooler"],
    }


def _resize_and_crop(config: Mapping[str, Any]) -> tuple[Any, list[int]]:
    def parsed(size: Any) -> Any:
        if isinstance(size, dict):
            return size.get("shortest_edge") or [size["width"], size["height"]]
        return size

    size, crop = parsed(config.get("size", 224)), parsed(config.get("crop_size"))
    if isinstance(size, int) and config.get("crop_pct"):  # ConvNeXt and ResNet: no crop from 384
        return int(size / config["crop_pct"]) if size < 384 else [size, size], [size, size]
    if crop and config.get("do_center_crop", True):
        return size, [crop, crop] if isinstance(crop, int) else crop
    whole = [size, size] if isinstance(size, int) else size
    return size if isinstance(config.get("size"), dict) else whole, whole


def _square_settings(files: ModelFiles) -> dict[str, Any]:
    """For signals stored without settings, whose images were stretched to a square."""
    config = files.settings("preprocessor_config.json", needed=True)
    size = config.get("crop_size") or config.get("size", 224)
    side = int(min(size.values()) if isinstance(size, dict) else size)
    mean, std = config.get("image_mean", 0), config.get("image_std", 1)
    return {"side": side, "mean": mean, "std": std, "white": 255, "pooling": ["mean"]}


def _files(stored: Mapping[str, Any]) -> ModelFiles:
    require_extra("embed", "A pretrained model", "huggingface_hub", "onnxruntime", "tokenizers")
    return ModelFiles(stored["model"], stored.get("revision"))


@cache
def _session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # items run side by side instead
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"{path} cannot be loaded as an ONNX model: {error}") from error


def _run(session: Any, inputs: dict[str, Any], pooling: Sequence[str], skipped: int = 0) -> Vector:
    """The model's own embedding if it has one, or else its tokens or feature map, pooled."""
    names = [output.name for output in session.get_outputs()]
    wanted = _POOLED_OUTPUTS + ("pooler_output",) * ("pooler" in pooling)
    try:
        output = session.run([next((n for n in wanted if n in names), names[0])], inputs)[0][0]
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        raise InputError(f"The model cannot embed this catalogue: {error}") from error
    if output.ndim == 2:
        tokens = output[min(skipped, len(output) - 1) :]
        output = np.concatenate(
            [_POOLINGS.get(mode, _POOLINGS["mean"])(tokens) for mode in pooling]
        )
    return np.asarray(output.mean(axis=(1, 2)) if output.ndim == 3 else output, np.float32)
