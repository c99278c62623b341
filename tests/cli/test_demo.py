import shlex

import polars as pl

import suchlike
from suchlike.cli.demo.files import write_store
from suchlike.cli.demo.rehearsal import rehearse
from suchlike.model.shelves import SHELVES
from suchlike.training.next_items.training import Training


def test_shelves_find_what_the_editors_listed(store):
    labels = pl.read_csv(store / "labels.csv", infer_schema=False)
    shelves = suchlike.fit(store / "events.csv").to_frame()
    found = labels.join(shelves, on=["item", "similar_item"])
    assert len(found) / len(labels) > 0.7  # Ten apps at random would find 0.03.


def test_the_store_is_the_same_each_time_but_keeps_changed_files(store, tmp_path):
    (tmp_path / "catalog.csv").write_text("item,title\n0001,Mine\n")
    write_store(tmp_path)
    assert (tmp_path / "catalog.csv").read_text() == "item,title\n0001,Mine\n"
    for name in ["events.csv", "labels.csv", "README.txt"]:
        assert (tmp_path / name).read_bytes() == (store / name).read_bytes()


def test_the_demo_shows_shelves_and_its_next_steps_work(command):
    status, out, err = command("demo", "my store")
    assert status == 0
    assert "synthetic" in err
    assert out.count("Similar to") == 3
    shown = {line.split()[0]: line.count("; ") for line in out.splitlines()}
    assert shown == dict.fromkeys(SHELVES.keys() - {"similar_users"}, 2)
    steps = [shlex.split(line)[1:] for line in err.splitlines() if line.startswith("  suchlike ")]
    steps.remove(["serve", "my store/store.model"])  # it would never return
    assert [command(*step).status for step in steps] == [0] * 4


def test_the_rehearsal_trains_a_ranker(store, monkeypatch):
    """Its process says nothing, so a fault there would only make the first start slower."""
    trained, run = [], Training.run
    monkeypatch.setattr(Training, "run", lambda self: trained.append(run(self)) or trained[0])
    rehearse(store / "events.csv")
    assert trained[0][1].comparison is not None
