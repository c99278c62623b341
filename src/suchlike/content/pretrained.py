"""Pretrained ONNX models for text and images, from the Hugging Face hub or a folder."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.content.tokens import MAX_CHARACTERS, without_markup
from suchlike.core.errors import InputError

MAX_TOKENS = 256
_WEIGHTS = ("onnx/vision_model.onnx", "onnx/model.onnx", "model.onnx")
_POOLED = ("sentence_embedding", "text_embeds", "image_embeds")


class TextModel:
    def __init__(self, name: str) -> None:
        self._session = _session(name, _WEIGHTS[1:])
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(_file(name, ["tokenizer.json"])))
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()

    def embed(self, text: str) -> NDArray[np.float32]:
        """One text at a time wastes nothing on padding, and no other text sways its vector."""
        text = without_markup(text[:MAX_CHARACTERS])
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        inputs = {given.name: known.get(given.name) for given in self._session.get_inputs()}
        return _vector(self._session, inputs)


class ImageModel:
    def __init__(self, name: str) -> None:
        self._session = _session(name, _WEIGHTS)
        settings = json.loads(_file(name, ["preprocessor_config.json"]).read_bytes())
        size = settings.get("crop_size") or settings.get("size", 224)
        self.side = int(min(size.values()) if isinstance(size, dict) else size)
        self._mean = np.array(settings.get("image_mean", 0), np.float32)
        self._spread = np.array(settings.get("image_std", 1), np.float32)

    def embed(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        scaled = ((pixels / np.float32(255) - self._mean) / self._spread).transpose(2, 0, 1)
        return _vector(self._session, {self._session.get_inputs()[0].name: scaled[np.newaxis]})


text_model = cache(TextModel)
image_model = cache(ImageModel)


def _vector(session: Any, inputs: dict[str, Any]) -> NDArray[np.float32]:
    """The model's own embedding, or else the mean over its tokens or its feature map."""
    names = [output.name for output in session.get_outputs()]
    try:
        output = session.run([next((n for n in _POOLED if n in names), names[0])], inputs)[0][0]
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        raise InputError(f"The model cannot embed this catalogue: {error}") from error
    return np.asarray(output.mean(axis={1: (), 2: 0}.get(output.ndim, (1, 2))), np.float32)


def _session(name: str, weights: Sequence[str]) -> Any:
    if not all(map(find_spec, ["huggingface_hub", "onnxruntime", "tokenizers"])):
        raise InputError('Pretrained models need the embed extra: pip install ".[embed]".')
    import onnxruntime

    path, options = _file(name, weights), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # items run side by side instead
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"{path} cannot be loaded as an ONNX model: {error}") from error


def _file(model: str, names: Sequence[str]) -> Path:
    """The first of these files that the model has."""
    from huggingface_hub import hf_hub_download

    for name in names:
        if (path := Path(model, name)).is_file():
            return path
        if not Path(model).exists():
            try:
                return Path(hf_hub_download(model, name))
            except (OSError, ValueError):
                continue
    raise InputError(
        f"Found no {' or '.join(names)} for the model {model!r}. Name a folder, or an ONNX model "
        "on the Hugging Face hub such as Xenova/all-MiniLM-L6-v2, and check the connection."
    )
