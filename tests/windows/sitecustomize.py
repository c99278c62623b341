"""Holds a Linux process to Windows's rules on files. Put this folder on PYTHONPATH to apply them.

A file that a process of the test has open or mapped cannot be renamed, replaced or removed, and
nobody may make a symbolic link. A refused rename is a fault, even if a later try would succeed.
"""

import os
import sys
from contextlib import suppress

import psutil

_TEST = psutil.Process(int(os.environ["WINDOWS_RULES_FOR"]))


def _in_use(*paths):
    held = set()
    for process in _TEST, *_TEST.children(recursive=True):
        with suppress(psutil.Error):
            held |= {each.path for each in (*process.open_files(), *process.memory_maps())}
    return held & {os.path.realpath(path) for path in paths}


def _check(event, arguments):
    if event in ("os.symlink", "os.link"):
        raise AssertionError(f"{event}{arguments}")
    if event == "os.rename" and (held := _in_use(*arguments[:2])):
        raise AssertionError(f"Open at a rename: {held}")
    if event == "os.remove" and _in_use(arguments[0]):
        raise PermissionError(13, "The file is in use", arguments[0])


sys.addaudithook(_check)
