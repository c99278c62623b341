import sys

from suchlike.cli.terminal import TerminalReporter, show


def test_results_are_exact_in_a_pipe_and_harmless_on_a_terminal(capsys, monkeypatch):
    show("a\x1b[2J\n\x9b\u202eb")
    assert capsys.readouterr().out == "a\x1b[2J\n\x9b\u202eb\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    show("a\x1b[2J\n\x9b\u202eb")
    assert capsys.readouterr().out == "a\\x1b[2J\n\\x9b\\u202eb\n"


def test_bars_are_drawn_on_a_terminal_only(capsys, monkeypatch):
    def work():
        reporter = TerminalReporter()
        with reporter.task("Reading [/x].csv", None), reporter.task("Ranking", 2) as advance:
            advance(1)
            reporter.note("Found [/bold]")
        return capsys.readouterr().err

    assert work() == "Found [/bold]\n"
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    drawn = work()
    assert all(text in drawn for text in ["Reading [/x].csv", "Ranking", "Found [/bold]"])
