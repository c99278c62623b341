import pytest

from suchlike.core.errors import InputError
from suchlike.model.config import read_config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r'catalog = "C:\Users\ann\products.csv"', "single quotes"),
        (r'catalog = "data\new.csv"', "single quotes"),
        ("k = 5\nbasket = “InvoiceNo”", "The line is: basket = “InvoiceNo”\n.*straight quotes"),
        ("k = " + "9" * 5000, "not valid TOML"),
        ("k = " + "[" * 5000, "nests deeper"),
        ("a." * 100_000 + "k = 1", "nests deeper"),
    ],
    ids=lambda value: value[:30],
)
def test_slips_in_typing_name_the_fix(tmp_path, text, message):
    (path := tmp_path / "shop.toml").write_bytes(text.encode())
    with pytest.raises(InputError, match=message):
        read_config(path)


def test_each_of_several_files_starts_at_the_folder(tmp_path):
    (path := tmp_path / "shop.toml").write_text("catalog = ['a.csv', 'b.csv']")
    assert read_config(path)[0] == {"catalog": [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]}
