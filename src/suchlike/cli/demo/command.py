"""`suchlike demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import suchlike
from suchlike.cli.options import takes
from suchlike.cli.results import Answers, show_answers
from suchlike.cli.serve import server
from suchlike.cli.terminal import say
from suchlike.model.shelves import SHELVES

_NEXT_STEPS = """
The files in {folder} show the form that yours can take. Try next:

  suchlike similar {model} 0117 --explain
  suchlike recommend {model} u7
  suchlike serve {model}
  suchlike export {model} -o shelves.csv
  suchlike fit {events} --catalog {catalog} -o my.model --report report.html

In a clone of the project, put `uv run` before each."""


def demo(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="Where to write the store's files and its model.")
    ] = Path("suchlike-demo"),
    serve: Annotated[bool, Option("--serve", help="Then open the store in a browser.")] = False,
    port: Annotated[int, takes("P", "The port for --serve; by default, any free one.")] = 0,
) -> None:
    """Make up an app store, fit it and show a few shelves. Needs no network."""
    from suchlike.cli.demo.files import SHOWCASE, write_store

    run_server = server() if serve else None  # a missing extra is better known before the fit
    say(f"Writing a synthetic app store to {folder}: every app and user in it is made up.")
    write_store(folder)
    events, catalog, path = folder / "events.csv", folder / "catalog.csv", folder / "store.model"
    model = suchlike.fit(events, catalog=catalog, labels=folder / "labels.csv")
    model.save(path)

    say("")
    shelves: Answers = {app: model.similar(app, 5) for app in SHOWCASE}
    show_answers(model, SHELVES["similar"], shelves, "table")
    paths = {"folder": folder, "model": path, "events": events, "catalog": catalog}
    say(_NEXT_STEPS.format_map({name: shlex.quote(str(paths[name])) for name in paths}))
    if run_server:
        import webbrowser

        say("")
        run_server(path, port=port, on_ready=webbrowser.open)
