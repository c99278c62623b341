import os
import subprocess
import sys
import textwrap
from typing import NamedTuple

import numpy as np
import pytest

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at

KERNEL = """
    from helper import amount
    from suchlike.core.compiled.kernel import kernel

    @kernel
    def answer(x):
        return x + amount()
"""
MAIN = """
    import os, sys
    sys.modules[os.environ.get("BARRED", "nothing")] = None

    from suchlike import progress
    from loop import answer

    class Printer(progress.Reporter):
        note = staticmethod(print)

    with progress.reporting_to(Printer()):
        print(answer(1))
"""


def run(folder, amount, first="", **environment):
    helper = "import math\nfrom suchlike.core.compiled.kernel import inner\n"
    helper += f"amount = inner(lambda: {amount})"
    for name, text in {"helper": helper, "loop": KERNEL, "main": first + MAIN}.items():
        path = folder / f"{name}.py"
        path.write_text(textwrap.dedent(text))
    command = [sys.executable, "-B", "main.py"]
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_compiles_once_then_needs_no_numba_and_notices_a_change_in_another_file(tmp_path):
    notice = "Compiling the engine for this machine. This happens once."
    assert run(tmp_path, 10) == [notice, "11"]
    assert run(tmp_path, 10, BARRED="numba") == ["11"]
    assert run(tmp_path, 20) == [notice, "21"]


def test_a_damaged_cache_is_replaced_and_numbas_own_c_functions_are_found(tmp_path):
    amount = "math.gamma(4.0)"
    run(tmp_path, amount)
    (cached,) = tmp_path.glob("__pycache__/*.kernel")
    cached.write_bytes(cached.read_bytes()[:-1])
    assert run(tmp_path, amount)[1:] == run(tmp_path, amount) == ["7.0"]


def test_with_no_home_it_leaves_the_working_folder_alone(tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that no folder can have this name")
    homeless = """
    import os, pwd
    for name in "HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR":
        os.environ.pop(name, None)
    pwd.getpwuid = lambda number: {}[number]
    """
    assert run(tmp_path, 10, homeless)[1:] == ["11"]
    assert not (tmp_path / "~").exists()


def test_a_full_disk_or_an_unwatched_start_loses_neither_answer_nor_notice(tmp_path):
    unwatched = """
    import resource, loop
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    from suchlike.core.compiled.kernel import kernel
    kernel(lambda: 0)()
    """
    notice, answer = run(tmp_path, 10, unwatched)
    assert (notice.split()[0], answer) == ("Compiling", "11")


def test_runs_with_no_folder_to_cache_in(tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that no folder can have this name")
    nowhere = str(tmp_path / "__pycache__" / "cache")
    notice, answer = run(
        tmp_path, 10, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR=nowhere
    )
    assert "NUMBA_CACHE_DIR" in notice
    assert answer == "11"


class Scaled(NamedTuple):
    cells: np.ndarray
    factor: float


@kernel
def weighted_sum(given, result):
    for row in range(given.cells.shape[0]):
        for column in range(given.cells.shape[1]):
            at(result, 0)[0] += given.cells[row, column] * given.factor * (row + 1)
    return len(given.cells), result[0] > 0


def test_each_type_and_layout_of_an_argument_gets_its_own_code():
    cells = np.arange(-3, 9, dtype=np.int32).reshape(3, 4)
    forms = [cells, cells.T, cells[:, ::2], cells.view(np.uint32), cells.astype(np.int16)]
    for given in [*(Scaled(form, 2) for form in forms), Scaled(cells, 0.5)] * 2:
        result, rows = np.zeros(1), len(given.cells)
        assert weighted_sum(given, result) == (rows, True)
        assert result[0] == given.cells.sum(1) @ np.arange(1.0, rows + 1) * given.factor
    with pytest.raises(OverflowError):
        weighted_sum(Scaled(cells, 2**63), result)
    for wrong in cells.astype(cells.dtype.newbyteorder()), cells.tolist():
        with pytest.raises(TypeError, match="cannot take"):
            weighted_sum(Scaled(wrong, 2), result)
