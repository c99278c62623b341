from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def files(write_log, tmp_path):
    """Young users like action. The last user is missing from the table of users."""
    rng = np.random.default_rng(0)
    pairs = list(zip(rng.integers(50, size=1500), rng.integers(40, size=1500), strict=True))
    write_log(f"u{u},{i},{4 + i % 2 if (u < 25) == (i < 20) else 1}" for u, i in pairs)
    write_log((f"u{u},{20 + u}" for u in range(49)), "user_id,age", "users.csv")
    items = "".join(f"{i}::{'action' if i < 20 else 'drama'}|film\n" for i in range(40))
    (tmp_path / "items.dat").write_text(items)
    return "--users", "users.csv", "--items", "items.dat"


@pytest.mark.parametrize(("options", "high", "low"), [(["--above", "2.5"], 0.7, 0.3), ([], 3.5, 2)])
def test_joined_tables_score_a_new_user(command, files, write_log, options, high, low):
    status, _, err = command("fm", "train", "events.csv", *files, *options, "-o", "m")
    assert status == 0, err
    assert "user (category), item (category), user.age (number), item.2 (tags)" in err
    write_log(["new,20"], "user_id,age", "users.csv")
    write_log(["new,3", "new,33"], "user,item", "ask.csv")
    young_likes, young_dislikes = map(
        float, command("fm", "predict", "m", "ask.csv", *files).out.split()
    )
    assert young_likes > high > low > young_dislikes
    status, _, err = command("fm", "predict", "m", "ask.csv")
    assert (status, "Pass --users and --items" in err) == (2, True)


@pytest.mark.parametrize("line", ["{y} {u}:1 {i}:1\n", "{y} 0:{u}:1 1:{i}:1\n"])
def test_sparse_files(command, line):
    rows = [(u, i) for u in range(20) for i in range(20, 40)] * 2
    Path("rows").write_text("".join(line.format(y=(u + i) % 2 * 2 - 1, u=u, i=i) for u, i in rows))
    assert command("fm", "train", "rows", "--model", "ffm+", "-o", "m").status == 0
    _, out, err = command("fm", "predict", "m", "rows")
    assert [float(chance) > 0.5 for chance in out.split()] == [(u + i) % 2 == 1 for u, i in rows]
    assert "AUC 1.0000" in err
    assert "1.0000" in command("fm", "compare", "rows", "--model", "FFM").out


def test_compare(command, files):
    _, out, _ = command(
        "fm", "compare", "events.csv", "--above", "2.5", "--model", "fm", "--model", "fm+"
    )
    header, *rows = (line.split() for line in out.splitlines())
    assert header[:4] == ["model", "AUC", "logloss", "seconds"]
    assert {row[0] for row in rows if float(row[1]) > 0.95} == {"FM", "FM+"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--param", "learning_rate=1e30"], "diverged"),
        (["--param", "factor=4"], "Did you mean 'factors'"),
        (["--param", "factors=many"], "factors must be"),
        (["--model", "svd"], "no model 'svd'"),
        (["--above", "9"], "one class"),
        (["--kind", "user=number"], "Column 'user', row 1"),
        (["--ignore", "price"], "--ignore names 'price'"),
        (["-o", "events.csv"], "not a saved estimator"),
    ],
)
def test_a_fault_saves_nothing(command, files, options, message):
    before = Path("events.csv").read_bytes()
    status, _, err = command("fm", "train", "events.csv", "-o", "m", *options)
    assert (status, message in err) == (2, True), err
    assert not Path("m").exists()
    assert Path("events.csv").read_bytes() == before


def test_a_spreadsheets_export(command, write_log):
    rows = ["u1;A;5;1,5", ";;;", "u2;B;1;2,25", "u3;A;4;", "u4;;2;", "Total;;10;3,75", ""]
    _, _, err = command("fm", "train", write_log(rows, "user;item;rating;price"), "-o", "m")
    assert "Skipped 1 row with an empty id.\nRead 3 rows" in err
    assert "totals or repeated headers, from line 7" in err
    assert "price (number)" in err
