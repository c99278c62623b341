"""Runs the examples on a page of the docs, in order, in the current folder."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(?:uv run )?suchlike (.*)", re.MULTILINE)


def examples(page):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python" or (language in {"sh", "bash", "console"} and COMMAND.search(text)):
            yield language, text.replace("\\\n", "")


def run_examples(page, command):
    namespace = {}
    for language, text in examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
            continue
        _, *parts = COMMAND.split(text)
        for line, shown in zip(parts[::2], parts[1::2], strict=True):
            status, out, err = command(*shlex.split(line, comments=True))
            assert status == 0, f"suchlike {line}\n{err}"
            if language == "console":  # A transcript, so its output must be true as well.
                assert shown.strip() in out
