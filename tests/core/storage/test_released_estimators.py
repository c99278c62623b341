"""An estimator that a release saved is saved again with the very same keys and values."""

from pathlib import Path

import pytest
from numpy.testing import assert_equal

import suchlike
from suchlike.core.storage import Archive
from suchlike.core.storage.estimators import Record

SAVED = sorted(Path(__file__).parents[2].glob("released/*/*.estimator"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_saving_again_changes_nothing(path, tmp_path):
    getattr(suchlike, path.stem).load(path).save(tmp_path / "again")
    before, after = Archive.open(path), Archive.open(tmp_path / "again")
    assert_equal(*(Record.unpack(archive.arrays, "estimator") for archive in (after, before)))
