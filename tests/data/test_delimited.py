import csv
import io
import itertools
import random

import pytest

from suchlike.core.errors import InputError
from suchlike.data import read_catalog, read_events
from suchlike.data.formats.files import File, utf8_blocks
from suchlike.data.reading.layout import FileLayout
from tests.data.support import rows_of

CLEAN = "user,item,rating\nu1,Crème,5\nu1,007,3.5\nu2,Crème,4\n"
BODY = CLEAN.partition("\n")[2]
ROWS = [("u1", "Crème", 5), ("u1", "007", 3.5), ("u2", "Crème", 4)]

SPELLINGS = {
    "bom and crlf": ("\ufeff" + CLEAN).replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "no last line end": CLEAN.strip(),
    "no header": BODY,
    "no header, ::": BODY.replace(",", "::"),
    "no header, decimal comma": BODY.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted and padded": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "words for names": "Customer ID,Product Code,STARS\n" + BODY,
    "title": "Ratings, by user\n\nExported,2024-01-01\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing separators": "user,item,rating\n" + BODY.replace("\n", ",\n"),
    "index": ",user,item,rating\n0,u1,Crème,5\n1,u1,007,3.5\n2,u2,Crème,4\n",
    "joined files": CLEAN.replace("u2", "\ufeffuser,item,rating\nu2"),
    "total": CLEAN + "Total,,12.5\n",
    "total above blank rows": CLEAN + "\nTOTAL,,12.5\n,,\n",
    "signed off": CLEAN + "Exported by Shop, 2024-01-01\n\x1a",
    "database shell": "user,item,rating\n----,----,------\n" + BODY + "\n(3 rows affected)\n",
    "markdown": ("|user,item,rating\n:--,---,--:\n" + BODY).replace(",", "|").replace("\n", "|\n|"),
    "padded with tabs": CLEAN.replace(",", ",\t"),
    "hive": BODY.replace(",", "\1"),
    "comments above spaces": "% bipartite, weighted, small\n" + BODY.replace(",", " "),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(write, spelling):
    assert rows_of(read_events(write(SPELLINGS[spelling]))) == ROWS


@pytest.mark.parametrize("separator", [",", "\t", ";"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_awkward_text_survives_block_boundaries(write, tiny_blocks, separator, quoting):
    draw = random.Random(0)
    pieces = ["a", "é", '"', "\n", " ", ", ", "; ", "\\", "::"]
    texts = ["x" + "".join(draw.choices(pieces, k=draw.randrange(6))) + "x" for _ in range(120)]
    rows = [(f"{at:03}", text, "z") for at, text in enumerate(texts)]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([("id", "a", "b"), *rows])
    catalog = read_catalog(write(file.getvalue()), encoding="utf-8", separator=separator)
    assert catalog.table.rows() == rows


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ('5" nail', '5" nail'),
        ('"Weird Al" Live', '"Weird Al" Live'),
        (r'"say \"hi\", twice"', 'say "hi", twice'),
        ('"C:\\"', "C:\\"),
        ('" padded "', " padded "),
        ('"\tpadded\t"', "\tpadded\t"),
    ],
)
def test_stray_quotes_cost_no_rows(write, field, text):
    events = read_events(write(f"user,item\nu1,{field}\nu2,B\nu3,{field}\n"))
    assert rows_of(events) == [("u1", text), ("u2", "B"), ("u3", text)]


@pytest.mark.parametrize("last", ["C", '6"', '"C"', '"C'])
def test_a_quote_that_would_swallow_rows_is_an_error(write, last):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read_events(write(f'user,item\nu0,A\nu1,"5 nail\nu2,B\nu3,{last}\n'))


@pytest.mark.parametrize(
    "rows",
    [
        '7,"Best,x\n8,B,y\n9,12",z\n',
        '7,"Best,x\n8,B,12"\n',  # the quotes are in different columns
        '7,"Best,x\n\n8,B\n9,C,y\n10,12",z\n',
    ],
)
def test_swallowed_rows_are_found_beside_real_text_on_several_lines(write, rows):
    with pytest.raises(InputError, match="line 4 opens a quote"):
        read_catalog(write('id,title,note\n1,A,"real\ntext"\n' + rows + "11,E,f\n"))


def test_swallowed_rows_are_found_among_padded_ones(write):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read_catalog(write('id, title\n1, A\n2, "Best of\n3, 12"\n'))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("u7,A,high,", r"log\.csv, line 64, column 'rating': 'high'"),
        ("u7,A", "line 64, column 'rating': an empty cell"),
        ("u7,A,4,5,x", "line 64 has more than the table's 4 fields"),
    ],
)
def test_errors_count_every_line_above(write, tiny_blocks, row, message):
    log = "Report\n\nuser,item,rating,note\n" + 'u1,A,5,"two\nlines"\n\n' * 20 + row
    with pytest.raises(InputError, match=message):
        read_events(write(log))


def test_a_first_row_that_may_be_either_needs_a_flag(write):
    path = write("ann,tea\nbob,cake\n")
    with pytest.raises(InputError, match="--header or --no-header"):
        read_events(path)
    assert rows_of(read_events(path, header=False)) == [("ann", "tea"), ("bob", "cake")]
    assert rows_of(read_events(path, header=True, user=1, item=2)) == [("bob", "cake")]


@pytest.mark.parametrize("log", ["wer,was\n1,2\n3,4\n", "wer,was\nu1,A\nu2,B\n", "c1,c2\n1,2\n"])
def test_an_unfamiliar_header_is_not_read_as_data(write, log):
    with pytest.raises(InputError, match=r"no user column.*--user"):
        read_events(write(log))


@pytest.mark.parametrize("log", ["user:1,item:7\nuser:2,item:8\n", "u1,Book\nu2,Game\n"])
def test_data_that_resembles_names_is_not_read_as_a_header(write, log):
    assert len(read_events(write(log))) == 2


def test_any_separator_can_be_named(write):
    assert rows_of(read_events(write(CLEAN.replace(",", "§")), separator="§")) == ROWS


@pytest.mark.parametrize("title", ["é", "Ñ¡", "53 ℃, 12 µm", "当按", "Бебе", "\x1b[31m✅\0", "£5"])
def test_utf8_is_read_as_utf8(write, title):
    assert read_catalog(write(f'id,title\n1,"{title}"\n')).titles.to_list() == [title]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_unicode_is_recognised_however_the_text_starts(encoding):
    for first, second in itertools.product('aZ1 "#+{,\t\n£é', repeat=2):
        text = f"{first}{second},Crème\n"
        file = File.in_memory("log", text.encode(encoding))
        assert b"".join(utf8_blocks(file, FileLayout(), [])).decode() == text


def test_a_legacy_byte_far_into_a_file_is_decoded(write, tiny_blocks):
    log = "user,item\n" + "u1,A\n" * 50 + "u2,Crème fraîche\n"
    assert read_events(write(log.encode("cp1252"))).items.to_list() == ["A", "Crème fraîche"]


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Żółta łódź", "cp1250"),
        ("Сыр", "cp1251"),
        ("Ψωμί", "cp1253"),
        ("Şeker kaşığı", "cp1254"),  # noqa: RUF001
        ("牛奶", "gb18030"),
        ("抹茶のケーキ", "cp932"),
        ("맛있는 우유 식빵", "cp949"),
        ("£5", "cp1252"),
    ],
)
def test_a_legacy_encoding_is_read_and_shown_with_a_word(write, title, encoding):
    catalog = read_catalog(write(f"id,title\n1,{title}\n".encode(encoding)))
    assert catalog.titles.to_list() == [title]
    assert f", as in {title.split()[0]!r} (--catalog-encoding)." in catalog.notes[1]


@pytest.mark.parametrize(
    "item", ["AÇÃO", "«\xa0Été\xa0»", "€€€€ £££", "8½”×11”", "„Süß“", "«Maçã»"]
)
def test_western_text_is_not_taken_for_another_script(write, item):
    path = write(f"user,item\nu1,{item}\n".encode("cp1252"))
    assert read_events(path).items.to_list() == [item]


def test_a_wrong_encoding_is_named(write):
    with pytest.raises(InputError, match=r"not utf-8 text.*--encoding"):
        read_events(write(CLEAN.encode("cp1252")), encoding="utf-8")


@pytest.mark.parametrize("text", ["Mug\nRed, large", "Mug\nred,large", "Mug\n2, or 3", "Mug\n"])
def test_prose_on_two_lines_is_not_taken_for_swallowed_rows(write, text):
    catalog = read_catalog(write(f'id,description\n1,"{text}"\n'))
    assert catalog.titles.to_list() == [text.strip()]


def test_an_encoding_may_first_show_after_the_part_that_is_skimmed(write):
    rows = "user,item\n" + "ann,plain tea\n" * 20_000 + "bo,crème brûlée à la française\n" * 9
    events = read_events(write(rows.encode("cp1252")))
    assert (len(events), events.items[0]) == (20_009, "crème brûlée à la française")
