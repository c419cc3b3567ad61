import io
import sys

from stickerproof.cli.output import _bars, progress_bars, say


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_nested_bars_share_a_display_and_leave_a_pipe_alone(monkeypatch):
    pipe, terminal = io.StringIO(), Terminal()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stdout", pipe)
    monkeypatch.setattr(sys, "stderr", terminal)
    _bars.cache_clear()
    for letter in progress_bars("ab", "Outer", 2):
        for digit in progress_bars("12", "Inner", 2):
            assert [task.description.strip() for task in _bars(False).tasks] == ["Outer", "Inner"]
            say(letter + digit)
    assert pipe.getvalue().split() == ["a1", "a2", "b1", "b2"]
    assert "Inner" in terminal.getvalue()
    assert sys.stderr is terminal
    _bars.cache_clear()
