import os
import subprocess
import sys
import textwrap

KERNEL = """
    from helper import amount
    from suchlike.core.compiled.kernel import kernel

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


def run(folder, amount, first="", **environment):
    helper = f"from suchlike.core.compiled.kernel import inner\namount = inner(lambda: {amount})"
    for name, text in {"helper": helper, "loop": KERNEL, "main": first + MAIN}.items():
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
