import pytest

from suchlike.data import read_catalog, read_events, read_labels
from suchlike.errors import InputError
from tests.data.support import rows_of

REMARKS = [
    "# exported by Ann",
    "# exported by Ann,",
    "# exported by Ann, 2024-01-31",
    "# exported by Ann, Bob and Cy,2024,01",
    '# the 5" nails',
    "#exported by Ann",
    "#",
    "// exported, again",
    "% exported",
    "Total,2",
    "Subtotal:,2",
    "Exported on 2024-01-31,14:30",
    "----,----",
    "Page 1 of 3",
    "{header}",
    "{shouted}\n====,====",
    "Total,2\n\nReport,May\n{header}",
]


@pytest.mark.parametrize("remark", REMARKS)
def test_a_remark_amid_a_table_is_not_data(write, remark):
    def table(header):
        middle = remark.format(header=header, shouted=header.upper())
        return write(f"Report,May\n{header}\nu1,7\nu2,8\n{middle}\nu3,9\nu4,10\n")

    rows = [("u1", "7"), ("u2", "8"), ("u3", "9"), ("u4", "10")]
    assert rows_of(read_events(table("user,item"))) == rows
    assert read_catalog(table("id,title")).table.rows() == rows
    labels = read_labels(table("item,similar_item"))
    assert list(zip(labels.item, labels.similar_item, strict=True)) == rows


@pytest.mark.parametrize("comment", ["# exported", "# exported by Ann"])
def test_a_comment_amid_fields_that_spaces_separate(write, comment):
    assert rows_of(read_events(write(f"1 7\n{comment}\n2 8\n"))) == [("1", "7"), ("2", "8")]


@pytest.mark.parametrize(
    "id", ["#1001", "#tag", "# 5", "#1 Dad", "#", "%20", "//cdn/a", "--a", "Total", '"# by me"']
)
def test_an_id_that_resembles_a_remark_is_kept(write, id):
    rows = [("ann", "7"), (id.strip('"'), "8"), ("bob", "9")]
    assert rows_of(read_events(write(f"user,item\nann,7\n{id},8\nbob,9\n"))) == rows
    assert read_catalog(write(f"id,title\nann,7\n{id},8\nbob,9\n")).table.rows() == sorted(rows)


def test_a_header_of_numbers_is_not_looked_for_again(write):
    events = read_events(write("0,1\n0,1\n1,0\n"), header=True, user="0", item="1")
    assert rows_of(events) == [("0", "1"), ("1", "0")]


def test_a_heading_within_a_text_is_kept(write):
    text = "Mug\n# Care, use, and more\nWash it"
    assert read_catalog(write(f'id,title\n1,"{text}"\n2,Tea,\n')).titles[0] == text


def test_among_names_a_total_is_known_by_the_header_below_it(write):
    events = read_events(write("user,item\nann,7\nTotal,1\nuser,item\nbob,8\n"))
    assert rows_of(events) == [("ann", "7"), ("bob", "8")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("# exported,today", "line 3 .* a comment or data"),
        ("item,user", "line 3 is a second header"),
    ],
)
def test_a_row_that_may_be_either_is_an_error(write, row, message):
    with pytest.raises(InputError, match=message):
        read_events(write(f"user,item\nu1,A\n{row}\nu2,B\n"))
