import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from experiments.adjusted_cosine import Lab, download, rows_of_table
from suchlike.core.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address and checksum of an archive laid out like GroupLens's."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("ml-10M100K/ratings.dat", "1::2::4.5::838985046\n")
    (tmp_path / "ml.zip").write_bytes(packed.getvalue())
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield (
            f"http://127.0.0.1:{server.server_port}/ml.zip",
            hashlib.sha256(packed.getvalue()).hexdigest(),
        )
        server.shutdown()


def test_a_download_is_checked_and_kept(served, tmp_path):
    (url, checksum), folder = served, tmp_path / "data"
    with pytest.raises(InputError, match="checksum"):
        download(folder, url, "0" * 64)
    assert list(folder.iterdir()) == []
    assert download(folder, url, checksum).read_text() == "1::2::4.5::838985046\n"
    (tmp_path / "ml.zip").unlink()
    assert download(folder, url, checksum).exists()


def test_a_second_run_reads_the_journal(tastes, write_log, tmp_path):
    X, liked = tastes
    log = write_log(f"{u},{i},{1 + 4 * y}" for (u, i), y in zip(X.rows(), liked, strict=True))
    plain, plus = rows_of_table(Lab(log, tmp_path, np.inf), "tuned", ["FM"])
    assert (plain[1], plus[1]) == ("FM", "FM+")
    assert float(plain[2]) > 0.9
    assert list(rows_of_table(Lab(log, tmp_path, seconds=-1), "tuned", ["FM"])) == [plain, plus]
