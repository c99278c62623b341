"""Arguments and options that several subcommands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that `fit` wrote.")]
ListLength = Annotated[int, Option("-n", metavar="N", help="The most results in one list.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use; by default, all cores.")]
