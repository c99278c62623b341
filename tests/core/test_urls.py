from pathlib import Path

import pytest

from suchlike.core.urls import as_url, hide_passwords, shown


@pytest.mark.parametrize(
    ("given", "address", "password"),
    [
        ("postgresql://me:pw@db:5432/shop", "postgresql://me@db:5432/shop", "pw"),
        ("postgresql+psycopg2://me:a%40b@db/shop", "postgresql://me@db/shop", "a@b"),
        ("postgres://me@corp:p@s/s?#:@db/shop", "postgres://me%40corp@db/shop", "p@s/s?#:"),
        ("mysql://me:12/3@db/shop", "mysql://me@db/shop", "12/3"),
        ("redis://:pw@cache/0", "redis://cache/0", "pw"),
        ("postgresql://db/shop?password=a@b&port=1", "postgresql://db/shop?port=1", "a@b"),
        ("postgresql://db:5432/shop?user=me@corp", "postgresql://db:5432/shop?user=me@corp", None),
        ("postgresql:///shop", "postgresql:///shop", None),
        ("s3://shop/at=10:30/a@b?.csv", "s3://shop/at=10:30/a@b?.csv", None),
        (Path("postgresql://me:pw@db/shop"), "postgresql://me@db/shop", "pw"),
    ],
)
def test_a_password_is_taken_out(given, address, password):
    url = as_url(given)
    assert (url.address, url.password) == (address, password)
    assert password is None or password not in f"{url!r} {shown(given)}"


@pytest.mark.parametrize("place", ["a.csv", "C://a.csv", "data:/a.csv", "in/s3://a", 7, None])
def test_other_places_are_not_urls(place):
    assert as_url(place) is None


def test_a_password_in_any_message_is_hidden():
    message = "There is no file postgresql:/me:p@ss@db/shop, or host=db password=pw"
    assert hide_passwords(message) == (
        "There is no file postgresql:/me:***@db/shop, or host=db password=***"
    )
