"""`suchlike demo`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import suchlike
from suchlike.cli.declare import Argument, Option
from suchlike.cli.options import takes
from suchlike.cli.serve import server
from suchlike.cli.terminal import columns, printable, say, show
from suchlike.model.shelves import SHELVES

if TYPE_CHECKING:
    from suchlike.model import Model


_SHOWCASE = "0001", "0042", "0250"  # apps of three different kinds
_USER = "u7"
_NEXT_STEPS = """
The files in {folder} show the form that yours can take. Try next:

  suchlike similar {model} 0117 --explain
  suchlike together {model} 0250 0137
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
    """Make up an app store, fit it and show each shelf. Needs no network."""
    from suchlike.cli.demo.files import write_store
    from suchlike.cli.demo.rehearsal import rehearsing

    run_server = server() if serve else None  # a missing extra is better known before the fit
    say(f"Writing a synthetic app store to {folder}: every app and user in it is made up.")
    write_store(folder)
    events, catalog, path = folder / "events.csv", folder / "catalog.csv", folder / "store.model"
    with rehearsing(events):
        model = suchlike.fit(events, catalog=catalog, labels=folder / "labels.csv")
    model.save(path)

    say("")
    show(_first_screen(model))
    paths = {"folder": folder, "model": path, "events": events, "catalog": catalog}
    say(_NEXT_STEPS.format_map({name: shlex.quote(paths[name].as_posix()) for name in paths}))
    if run_server:
        import webbrowser

        say("")
        run_server(path, port=port, on_ready=webbrowser.open)


def _first_screen(model: "Model") -> str:
    """A line for each shelf, with the command that gives it."""
    app, page = _SHOWCASE[-1], [*_SHOWCASE, "0199"]
    named = {app: f"{model.title(app)} ({app})" for app in _SHOWCASE}
    answers = [
        *(("similar", named[each], model.similar(each, 3)) for each in _SHOWCASE),
        ("together", named[app], model.together(app, 3)),
        ("recommend", _USER, model.recommend(_USER, 3)),
        ("again", _USER, model.again(_USER, 3)),
        ("trending", "now", model.trending(3)),
        ("audience", named[app], model.audience(app, 3)),
        ("rerank", f"for {_USER}", model.rerank(page, _USER, n=3)),
    ]
    lines = []
    for shelf, about, matches in answers:
        names = (title or id for (id, _), title in zip(matches, matches.titles(), strict=True))
        lines.append((shelf, f"{SHELVES[shelf].heading} {about}", "; ".join(names)))
    return columns([[*map(printable, line)] for line in lines])
