import os
import subprocess
import sys
import textwrap

KERNEL = """
    from helper import amount
    from suchlike.compiled.kernel import kernel

    @kernel
    def answer(x):
        return x + amount()
"""
MAIN = """
    from suchlike import progress
    from loop import answer

    class Printer(progress.Reporter):
        note = staticmethod(print)

    with progress.reporting_to(Printer()):
        print(answer(1))
"""


def run(folder, amount, **environment):
    helper = f"from suchlike.compiled.kernel import inner\namount = inner(lambda: {amount})"
    for name, text in {"helper": helper, "loop": KERNEL, "main": MAIN}.items():
        path = folder / f"{name}.py"
        if name == "helper" or not path.exists():
            path.write_text(textwrap.dedent(text))
    command = [sys.executable, "-B", "main.py"]
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout.splitlines()


def test_compiles_once_says_so_and_notices_a_change_in_another_file(tmp_path):
    notice = "Compiling the engine for this machine. This happens once."
    assert run(tmp_path, 10) == [notice, "11"]
    assert run(tmp_path, 10) == ["11"]
    assert run(tmp_path, 20) == [notice, "21"]


def test_runs_with_no_folder_to_cache_in(tmp_path):
    (tmp_path / "__pycache__").write_text("a file, so that no folder can have this name")
    nowhere = str(tmp_path / "__pycache__" / "cache")
    notice, answer = run(
        tmp_path, 10, HOME=nowhere, XDG_CACHE_HOME=nowhere, NUMBA_CACHE_DIR=nowhere
    )
    assert "NUMBA_CACHE_DIR" in notice
    assert answer == "11"
