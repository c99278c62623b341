import json
import os
import pickle
import struct
import zlib

import numpy as np
import pytest

from suchlike import InputError
from suchlike.core.storage import Archive
from suchlike.core.storage.validation import expect_texts

ARRAYS = {
    "odd": np.arange(7, dtype=np.uint8),
    "empty": np.empty(0, np.float32),
    "long": np.arange(200_000, dtype=np.int64),
    "strided": np.arange(10, dtype=">i4")[::2],
}


@pytest.fixture
def path(tmp_path):
    Archive({"name": "café"}, ARRAYS).save(tmp_path / "file")
    return tmp_path / "file"


def flip(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)


def assert_whole(archive):
    assert archive.facts == {"name": "café"}
    np.testing.assert_equal(archive.verified(), ARRAYS)


@pytest.mark.parametrize("mapped", [False, True])
def test_an_archive_comes_back_as_it_was_saved(path, mapped):
    assert_whole(Archive.open(path, mapped=mapped))


def test_a_pickle_outlives_the_file(path):
    pickled = pickle.dumps(Archive.open(path))
    path.unlink()
    assert_whole(pickle.loads(pickled))


def test_an_open_archive_outlives_its_replacement(path):
    archive = Archive.open(path)
    Archive({}, {}).save(path)
    assert_whole(archive)


@pytest.mark.parametrize("size", [0, 3_000_000])
def test_writing_over_an_open_archive_changes_nothing_that_was_read(path, size):
    long = Archive.open(path).arrays["long"]
    first = long[:3]
    path.write_bytes(b"\xff" * size)
    assert first.tolist() == long[:3].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="written over while it was open"):
        long[-3:]


@pytest.mark.parametrize(
    "change",
    [
        {"dtype": "O"},
        {"dtype": "V0"},
        {"length": -1},
        {"length": 10**30},
        {"offset": -6400},
        {"offset": "0"},
        {"checksums": []},
        {"checksums": [None]},
    ],
)
def test_a_senseless_manifest_is_refused_though_its_checksum_is_right(path, change):
    entry = {"dtype": "|u1", "length": 1, "offset": 0, "checksums": [zlib.crc32(b"\0")]}

    def opened(entry):
        text = json.dumps({"facts": {}, "arrays": {"one": entry}}).encode()
        path.write_bytes(b"SUCHLIKE" + struct.pack("<IIQ", 1, zlib.crc32(text), len(text)) + text)
        os.truncate(path, 1000)
        return Archive.open(path)

    assert opened(entry).arrays["one"][:].tolist() == [0]
    with pytest.raises(InputError, match="is damaged"):
        opened(entry | change)


def test_damage_is_found_by_the_slices_that_touch_it_and_no_others(path):
    flip(path, path.read_bytes().index(np.int64(100_000).tobytes() + np.int64(100_001).tobytes()))
    long = Archive.open(path).arrays["long"]
    assert long[5:7].tolist() == [5, 6]
    assert long[199_999:].tolist() == [199_999]
    for part in [slice(100_000, 100_001), slice(None), slice(100_000, 100_001)]:
        with pytest.raises(InputError, match="damaged: long fails its checksum"):
            long[part]


def test_a_flipped_bit_anywhere_in_the_header_is_refused(path):
    for position in range(60):
        flip(path, position)
        with pytest.raises(InputError, match=r"damaged|format|not a suchlike model"):
            Archive.open(path)
        flip(path, position)


@pytest.mark.parametrize("size", [8, 23, 100, 5000, -1])
def test_a_file_cut_short_is_refused_at_once(path, size):
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match="cut short"):
        Archive.open(path)


def test_a_huge_manifest_is_refused_unread(path):
    path.write_bytes(b"SUCHLIKE" + struct.pack("<IIQ", 1, 0, 2**31))
    with pytest.raises(InputError, match="over 1 GB"):
        Archive.open(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    path.write_bytes(b"SUCHLIKE\x63" + path.read_bytes()[9:])
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        Archive.open(path)


@pytest.mark.parametrize("content", [b"", b"user,item\n", pickle.dumps({})])
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="not a suchlike model"):
        Archive.open(path)


def test_an_array_that_was_read_before_its_rule_is_still_checked(tmp_path):
    texts = {"starts": np.array([0, 9]), "text": np.zeros(3, np.uint8)}
    Archive({}, texts).save(tmp_path / "file")
    arrays = Archive.open(tmp_path / "file").arrays
    arrays["starts"][:]
    with pytest.raises(InputError, match="starts does not agree"):
        expect_texts(arrays["starts"], arrays["text"], 1)
