import http.server
import threading
from contextlib import contextmanager

import numpy as np
import polars as pl

from suchlike.content import fit_signals
from suchlike.data import read_catalog


def fit(columns, **options):
    frame = pl.DataFrame(columns)
    ids = pl.Series("item", [f"{row:04}" for row in range(len(frame))])
    return fit_signals(read_catalog(frame.with_columns(ids)), **options)


def matrix(signal, count=None):
    queries, others = np.indices((count or signal.size, signal.size)).reshape(2, -1)
    return signal.score(queries, others).reshape(-1, signal.size)


@contextmanager
def serving(answer):
    """The address of a local server that calls `answer(request)` for each GET and HEAD."""

    class Handler(http.server.BaseHTTPRequestHandler):
        do_GET = do_HEAD = answer

        def reply(self, status, body=b"", headers=()):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
