"""Watches the user's model file, and passes each valid version on to the workers.

They map a private copy. Were it the user's own file, a `cp` onto it would change their memory
under them, and a worker that restarts would have no good model to go back to. Each copy has a new
name, since Windows can replace no file that is mapped.
"""

import gc
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path
from threading import Event

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.storage import is_archive
from suchlike.core.storage.versions import version
from suchlike.model import Model, load
from suchlike.server.public import check_named
from suchlike.server.settings import POLL_SECONDS, Settings


class Watcher:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._copies = (settings.folder / f"{number:09}.model" for number in count())
        self._unwanted: list[Path] = []
        check_named(self.publish(), settings.public_columns)

    def publish(self) -> Model:
        """Copy, check and publish the file as it is now."""
        copy, earlier = next(self._copies), self._settings.model
        self._seen = version(self._path)
        if not is_archive(self._path):
            load(self._path)  # says what it is instead
        try:
            shutil.copyfile(self._path, copy)
            model = load(copy)
            model.verify()
            model.compile_rules(self._settings.rules)
            copy.with_suffix(".checked").touch()
        except Exception as error:
            self._unwanted.append(copy)
            if isinstance(error, InputError):
                raise InputError(str(error).replace(str(copy), str(self._path))) from error
            raise
        self._unwanted += [earlier.with_suffix(".checked"), earlier] if earlier else []
        return model

    def watch(self, stop: Event) -> None:
        before = self._seen
        gc.collect()  # a model's parts refer to each other, and hold its file open
        while not stop.wait(POLL_SECONDS):
            now = version(self._path)
            if now != self._seen and now == before:  # changed, and no longer being written
                self._publish_or_refuse()
                gc.collect()
            before = now
            for path in self._unwanted.copy():
                with suppress(OSError):  # On Windows a copy stays until no worker maps it.
                    path.unlink(missing_ok=True)
                    self._unwanted.remove(path)

    def _publish_or_refuse(self) -> None:
        try:
            self.publish()
        except Exception as error:  # whatever is wrong with this file, the next may be valid
            self._settings.refusal.touch()
            progress.note(f"Keeping the old model. {error}")
        else:
            self._settings.refusal.unlink(missing_ok=True)
            progress.note(f"Switching to the new {self._path}.")
