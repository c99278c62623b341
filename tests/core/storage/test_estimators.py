from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_equal
from sklearn.base import BaseEstimator

from suchlike import InputError
from suchlike.core.storage import Archive
from suchlike.core.storage.estimators import (
    Savable,
    pack_estimator,
    refuse_estimator,
    unpack_estimator,
)


class Toy(Savable, BaseEstimator):
    tag = "Toy"
    STATE: ClassVar = {"weights": "weights_", "names": "names_", "facts": "facts_"}

    def _is_valid(self):
        return len(self.weights_) == 2

    def __init__(self, layers=(10, 5), rate=0.1):
        self.layers, self.rate = layers, rate

    def fit(self):
        self.weights_ = [np.arange(6, dtype=np.float32).reshape(2, 3).T, np.zeros((0, 4), bool)]
        self.names_ = np.array(["007", "é"], object)
        self.facts_ = {"array": np.int64(3), 7: None, "loss": float("nan")}
        return self


class Other(Toy):
    tag = "Other"


def test_a_file_keeps_parameters_and_state(tmp_path):
    toy = Toy(layers=(3,), rate=np.float32(0.5)).fit()
    toy.save(tmp_path / "toy")
    toy.save(tmp_path / "toy")
    loaded = Toy.load(tmp_path / "toy")
    assert_equal(vars(loaded), vars(toy))
    assert loaded.layers == (3,)
    assert loaded.weights_[0].dtype == np.float32
    assert loaded.weights_[0].flags.writeable


def test_an_estimator_can_be_a_section_of_a_model(tmp_path):
    Archive({"k": 1}, pack_estimator("blend", Other().fit())).save(tmp_path / "model")
    arrays = Archive.open(tmp_path / "model").arrays
    assert type(unpack_estimator(arrays, "blend", [Toy, Other])) is Other
    with pytest.raises(InputError, match="Another version"):
        unpack_estimator(arrays, "blend", [Toy])


def test_a_class_and_its_attributes_can_be_renamed(tmp_path):
    class Renamed(Savable, BaseEstimator):
        tag = "Toy"
        STATE: ClassVar = {"names": "labels_"}
        __init__ = Toy.__init__

        def _is_valid(self):
            return True

    Toy().fit().save(tmp_path / "toy")
    assert Renamed.load(tmp_path / "toy").labels_.tolist() == ["007", "é"]


def test_state_that_fails_its_own_check_is_damage(tmp_path):
    toy = Toy().fit()
    toy.weights_.pop()
    toy.save(tmp_path / "toy")
    with pytest.raises(InputError, match="damaged"):
        Toy.load(tmp_path / "toy")


def test_other_files_are_neither_loaded_nor_replaced(tmp_path):
    (tmp_path / "notes").write_text("keep")
    Archive({"k": 1}, {}).save(tmp_path / "model")
    for name, message in ("notes", "not an estimator"), ("model", r"suchlike\.load"):
        before = (tmp_path / name).read_bytes()
        refuse_estimator(tmp_path / name)
        with pytest.raises(InputError, match=message):
            Toy.load(tmp_path / name)
        with pytest.raises(InputError, match="so it stays"):
            Toy().fit().save(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_the_wrong_opener_names_the_right_one(tmp_path):
    Toy().fit().save(tmp_path / "toy")
    for opener in Other.load, refuse_estimator:
        with pytest.raises(InputError, match=r"suchlike\.Toy\.load"):
            opener(tmp_path / "toy")


def test_nothing_to_save_or_load(tmp_path):
    with pytest.raises(InputError, match="Call fit"):
        Toy().save(tmp_path / "toy")
    with pytest.raises(InputError, match="no file"):
        Toy.load(tmp_path / "toy")
