"""`suchlike update`."""

from pathlib import Path
from typing import Annotated, Any

import suchlike
from suchlike.cli.declare import Argument
from suchlike.cli.options import ModelFile, Threads, as_keywords, takes, with_options
from suchlike.cli.terminal import say
from suchlike.model.options import UpdateKeywords


@with_options(UpdateKeywords)
def update(
    path: ModelFile,
    events: Annotated[
        list[str] | None, Argument(metavar="NEW_EVENTS", help="Exports, which may overlap.")
    ] = None,
    catalog: Annotated[str | None, takes("FILE", "New and changed rows of the catalogue.")] = None,
    labels: Annotated[str | None, takes("FILE", "More pairs known to be alike.")] = None,
    journal: Annotated[
        str | None, takes("FILE_OR_URL", "A server's journal: its new events, and its clicks.")
    ] = None,
    remove_user: Annotated[list[str] | None, takes("ID", "Forget for good. Repeatable.")] = None,
    remove_item: Annotated[list[str] | None, takes("ID", "Forget for good. Repeatable.")] = None,
    config: Annotated[Path | None, takes("FILE", "TOML whose rules replace the model's.")] = None,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Merge new data into a model, and fit it again with the choices that it records."""
    given: dict[str, Any] = {"catalog": catalog, "labels": labels, "config": config}
    given |= {"journal": journal}
    given |= {"remove_users": remove_user, "remove_items": remove_item, "threads": threads}
    suchlike.update(path, *events or (), **as_keywords(options | given))
    say(f"Saved {path}.")
