import pytest

from suchlike.data.formats import files


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Makes a small file cross as many block boundaries as a large one."""
    monkeypatch.setattr(files, "BLOCK_BYTES", 96)
