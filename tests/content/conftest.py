import pytest
from PIL import Image


@pytest.fixture
def pictures(tmp_path):
    (folder := tmp_path / "shop").mkdir()
    for name, colour in {"red.png": "red", "rose.jpg": "#e02020", "blue.png": "blue"}.items():
        Image.new("RGB", (40, 30), colour).save(folder / name)
    return folder
