import gzip
import io

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from suchlike.core.errors import InputError
from suchlike.data.sparse_files import read_sparse

LIBSVM = "+1 1:0.5 3:2\n-1\n0 3:1e-1 2:4\n"


@pytest.mark.parametrize(
    "content",
    [
        LIBSVM,
        LIBSVM.rstrip(),
        LIBSVM.replace(" ", " \t"),
        LIBSVM.replace("\n", " # é: 7:1\n\n"),
        "\ufeff# made by hand\r\n" + LIBSVM.replace("\n", "\r\n"),
        gzip.compress(LIBSVM.encode(), mtime=0),
    ],
)
def test_libsvm(write, content):
    read = read_sparse(write(content))
    np.testing.assert_allclose(read.X.toarray(), [[0, 0.5, 0, 2], [0, 0, 0, 0], [0, 0, 4, 0.1]])
    assert read.X.has_canonical_format
    assert (read.y.tolist(), read.fields, read.queries) == ([1, -1, 0], None, None)


def test_libffm_keeps_a_feature_that_two_fields_share(write):
    read = read_sparse(write("0\n1 0:3:1 1:3:0.5\n0 2:7:1\n"))
    assert (read.X.indices.tolist(), read.X.data.tolist()) == ([3, 3, 7], [1, 0.5, 1])
    assert read.fields.tolist() == [0, 1, 2]


def test_reads_what_scikit_learn_writes_across_blocks_and_files(write, tiny_blocks):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((60, 9)) * (rng.random((60, 9)) < 0.4))
    y, queries, text = rng.integers(3, size=60), np.arange(60) // 7 + 100, io.BytesIO()
    dump_svmlight_file(X, y, text, query_id=queries)
    read = read_sparse([write(text.getvalue(), "a"), write(text.getvalue(), "b")])
    np.testing.assert_allclose(read.X.toarray(), np.tile(X.toarray(), (2, 1)), rtol=1e-6)
    assert (read.y.tolist(), read.queries.tolist()) == (y.tolist() * 2, queries.tolist() * 2)


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("1 1:1", "yes 1:1", "'yes' is not a label"),
        ("1 1:1", "1:1 2:1", "'1:1' is not a label"),
        ("1 1:1", "1 1:nan", "'1:nan' is not feature:value"),
        ("1 1:1", "1 -1:1", "'-1:1' is not feature:value"),
        ("1 1:1", "1 1.5:1", "'1.5:1' is not feature:value"),
        ("1 1:1", "1 0:1:1", "'0:1:1' is not feature:value"),
        ("1 1:1", "1 2:1 2:3", "'2:3' repeats a feature"),
        ("1 1:1", "1 99999999999:1", "'99999999999:1' has a feature over the limit"),
        ("1 0:1:1", "1 1:1", "'1:1' is not field:feature:value"),
        ("1 0:1:1", "1 50000:1:1", "'50000:1:1' has a field over the limit"),
        ("1 qid:1 1:1", "1 1:1", "'1:1' is where qid:NUMBER should be"),
        ("1 qid:1 1:1", "1", "the end of the line is where qid"),
    ],
)
def test_a_fault_names_its_file_and_line(write, tiny_blocks, good, bad, message):
    with pytest.raises(InputError, match=f"rows.txt, line 61: {message}"):
        read_sparse(write(f"{good}\n\n" * 30 + bad, "rows.txt"))


def test_a_file_without_rows(write):
    with pytest.raises(InputError, match="no rows"):
        read_sparse(write("# nothing\n"))
