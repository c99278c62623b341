"""An estimator that a release saved is saved again with its keys and values, and new defaults."""

from pathlib import Path

import pytest
from numpy.testing import assert_equal

import suchlike
from suchlike.core.storage import Archive
from suchlike.core.storage.estimators import Record

SAVED = sorted(Path(__file__).parents[2].glob("released/*/*.estimator"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_saving_again_loses_nothing(path, tmp_path):
    getattr(suchlike, path.stem).load(path).save(tmp_path / "again")
    files = path, tmp_path / "again"
    before, after = (Record.unpack(Archive.open(file).arrays, "estimator") for file in files)
    defaults = getattr(suchlike, path.stem)().get_params()
    added = {name: defaults[name] for name in after.parameters.keys() - before.parameters.keys()}
    assert_equal(after, before._replace(parameters=before.parameters | added))
