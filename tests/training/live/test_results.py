"""`suchlike results`, on a journal whose totals are known."""

import json

import pytest

from suchlike.data import DAY
from suchlike.data.journal import Entry, open_journal

NAME = "a.model against <b>.model"


def write(journal, visitors, every):
    """Each visitor sees two shelves. One in `every` clicks on the first, and half of those buy."""
    lines, events = "", []
    for arm in "AB":
        for number in range(visitors[arm]):
            visitor, time = f"{arm}{number}", number * DAY // 500
            for shelf in "similar", "recommend":
                answer = {"request": visitor + shelf, "time": time, "shelf": shelf}
                answer |= {"items": ["x", "y"], "visitor": visitor, "experiment": NAME, "arm": arm}
                lines += json.dumps(answer) + "\n"
            events.append(Entry(None, visitor, "z", "purchase", time - 1, None))  # too early
            if number % every[arm] == 0:
                type = "purchase" if number % (2 * every[arm]) == 0 else "click"
                events += [Entry(None, visitor, "y", type, time, visitor + "similar")] * 2
    lines += '{"request":"nobody","time":0,"shelf":"similar","items":[]}\n'
    with open_journal(journal, create=True) as opened:
        opened.append([events], lines)


def test_a_better_arm_is_named_with_its_shelf(command, tmp_path):
    write("j", {"A": 1000, "B": 1000}, {"A": 10, "B": 5})
    results = json.loads(command("results", "j", "--format", "json", "--report", "r.html").out)
    totals = {"answers": 2001, "visitors": 2000, "clicks": 300, "purchases": 150}
    assert results["shelves"][1] == {"shelf": "similar", **totals}
    (experiment,) = results["experiments"]
    rows = {(each["shelf"], each["metric"]): each for each in experiment["comparisons"]}
    assert rows["all", "buyers"]["totals"] == [50, 100]
    assert rows["similar", "clicks"]["low"] < rows["similar", "clicks"]["lift"] == pytest.approx(1)
    assert rows["recommend", "clicks"]["winner"] is None
    assert "B has more clicks on similar" in experiment["verdict"]
    assert "against &lt;b&gt;.model" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("in_b", "verdict"), [(1000, "days at this rate"), (700, "too unequal numbers of visitors")]
)
def test_equal_arms_need_more_traffic_and_an_uneven_split_is_void(command, in_b, verdict):
    write("j", {"A": 1000, "B": in_b}, {"A": 10, "B": 10})
    assert verdict in command("results", "j").out


def test_an_empty_journal_says_so(command):
    with open_journal("j", create=True):
        assert command("results", "j").out == "Shelves\nThe journal holds 0 events and 0 answers.\n"
