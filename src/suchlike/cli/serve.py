"""`suchlike serve`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from suchlike.cli.declare import Option
from suchlike.cli.options import ModelFile, takes
from suchlike.core.extras import require_extra


def serve(
    path: ModelFile,
    host: Annotated[
        str, takes("H", "The address to listen on. Beyond loopback, all queries need the token.")
    ] = "127.0.0.1",
    port: Annotated[int, takes("P", "The port to listen on; 0 takes any free one.")] = 8000,
    workers: Annotated[int, takes("N", "Processes, which share the model.")] = 1,
    token: Annotated[
        str | None,
        Option(
            metavar="TEXT", envvar="SUCHLIKE_TOKEN", help="By default, one is made and printed."
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None, takes("NAME", "Also accept this Host header, from a proxy. Repeatable.")
    ] = None,
    public: Annotated[
        list[str] | None, takes("COL", "Also show this column without the token. Repeatable.")
    ] = None,
    config: Annotated[Path | None, takes("FILE", "TOML with rules for every query.")] = None,
    journal: Annotated[
        str | None, takes("FILE_OR_URL", "Take events, and record answers: SQLite or PostgreSQL.")
    ] = None,
    versus: Annotated[
        str | None,
        takes("OTHER", "Show half of the visitors this model, file of shelves or `bestsellers`."),
    ] = None,
    explore: Annotated[
        float | None,
        takes("SHARE", "With a journal, shuffle this share of answers; by default 0.05."),
    ] = None,
) -> None:
    """Answer over HTTP, with a page to see the shelves on."""
    server()(
        path,
        host=host,
        port=port,
        workers=workers,
        token=token,
        allowed_hosts=allow_host or (),
        config=config,
        public=public or (),
        journal=journal,
        versus=versus,
        explore=explore,
    )


def server() -> Callable[..., None]:
    require_extra("serve", "Serving", "granian", "msgspec", "prometheus_client", "rapidfuzz")
    from suchlike.server.main import serve

    return serve
