"""Watches the user's model file, and passes each valid version on to the workers.

They map a private copy. Were it the user's own file, a `cp` onto it would change their memory
under them, and a worker that restarts would have no good model to go back to.
"""

import gc
import shutil
from pathlib import Path
from threading import Event

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.storage.versions import version
from suchlike.model import load
from suchlike.server.public import check_named
from suchlike.server.settings import POLL_SECONDS, Settings


class Watcher:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._path, self._settings = path, settings
        self._seen = version(path)
        model = load(path)
        model.compile_rules(settings.rules)
        check_named(model, settings.public_columns)
        settings.model.symlink_to(path.resolve())  # so that starting need not wait for the copy

    def publish(self) -> None:
        """Copy, check and publish the file as it is now."""
        draft = self._settings.folder / "draft.model"
        self._seen = version(self._path)
        try:
            load(self._path)  # what is no model is not worth copying
            shutil.copyfile(self._path, draft)
            model = load(draft)
            model.verify()
            model.compile_rules(self._settings.rules)
            draft.replace(self._settings.model)
        except InputError as error:
            raise InputError(str(error).replace(str(draft), str(self._path))) from error
        finally:
            draft.unlink(missing_ok=True)

    def watch(self, stop: Event) -> None:
        before = self._seen
        gc.collect()  # a model's parts refer to each other, and hold its file open
        while not stop.wait(POLL_SECONDS):
            now = version(self._path)
            if now != self._seen and now == before:  # changed, and no longer being written
                self._publish_or_refuse()
                gc.collect()
            before = now

    def _publish_or_refuse(self) -> None:
        try:
            self.publish()
        except Exception as error:  # whatever is wrong with this file, the next may be valid
            self._settings.refusal.touch()
            progress.note(f"Keeping the old model. {error}")
        else:
            self._settings.refusal.unlink(missing_ok=True)
            progress.note(f"Switching to the new {self._path}.")
