"""Finds a pretrained model's files, in a folder or at one revision on the Hugging Face hub."""

import json
import mmap
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from suchlike.core.errors import InputError

# How an ONNX graph names a file of weights: the protobuf key "location", and its value's length.
_EXTERNAL_DATA = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


class ModelFiles:
    """Without a `revision`, the first download fixes it, so all files come from one commit."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision

    def need(self, names: Sequence[str]) -> Path:
        """The first of these files that the model has."""
        for name in names:
            if path := self._find(name):
                return path
        at = f" at revision {self.revision}" if self.revision else ""
        raise InputError(
            f"Found no {' or '.join(names)} for the model {self.name!r}{at}. Name a folder, or an "
            "ONNX model on the Hugging Face hub such as Xenova/all-MiniLM-L6-v2, and check the "
            "connection. A private model needs HF_TOKEN."
        )

    def graph(self, names: Sequence[str]) -> Path:
        """The first of these ONNX files, with the external data that it refers to beside it."""
        path = self.need(names)
        if self.revision and path.stat().st_size:
            name = next(name for name in names if path.match(name))
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as m:
                parts = {m[at.end() : at.end() + ord(at[1])] for at in _EXTERNAL_DATA.finditer(m)}
            for part in sorted(parts):
                self.need([str(PurePosixPath(name).parent / part.decode(errors="replace"))])
        return path

    def settings(self, name: str, *, needed: bool = False) -> Any:
        """A JSON file's content, or an empty dict if the model lacks a file that is not needed."""
        path = self.need([name]) if needed else self._find(name)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}") from error

    def _find(self, name: str) -> Path | None:
        if Path(self.name).exists():
            return path if (path := Path(self.name, name)).is_file() else None
        from huggingface_hub import errors, hf_hub_download

        try:
            path = Path(hf_hub_download(self.name, name, revision=self.revision))
        except errors.GatedRepoError as error:
            raise InputError(
                f"The model {self.name!r} is gated. Ask for access on its page on the Hugging Face "
                "hub, then set HF_TOKEN or run `hf auth login`."
            ) from error
        except (OSError, ValueError):
            return None
        self.revision = path.parents[name.count("/")].name  # the cache has a folder per commit
        return path
