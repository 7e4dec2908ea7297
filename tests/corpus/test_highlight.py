import os
import pty
import sys
from pathlib import Path

import pytest

import tfner
from tests.helpers import marked, write


@pytest.fixture
def on_terminal(command, monkeypatch):
    """Runs a command with a real terminal as its standard output."""

    def call(*arguments):
        reader, writer = pty.openpty()
        with os.fdopen(writer, "w", encoding="utf-8") as terminal, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", terminal)
            command(*arguments)
            print("\0", end="", file=terminal, flush=True)
            output = b""
            while not output.endswith(b"\0"):  # A terminal hands its output over in parts.
                output += os.read(reader, 10_000)
        os.close(reader)
        return output[:-1].decode()

    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    return call


def test_a_terminal_gets_colour_and_none_of_the_texts_escapes(on_terminal, model_dir, monkeypatch):
    Path("in.txt").write_text("7 : Mira visits Oslo . \x1b]0;x\x07 \x9b2J\n", encoding="utf-8")
    arguments = ["tag", f"--model_dir={model_dir}", "--input=in.txt"]
    output = on_terminal(*arguments)
    assert output.startswith("7 : \x1b[1;34mMira\x1b[22m [PER ") and "\\x1b" in output
    assert not any(part in output for part in ("\x1b]", "\x07", "\x9b"))
    monkeypatch.setenv("NO_COLOR", "1")
    assert on_terminal(*arguments).startswith("7 : [Mira](PER ")


@pytest.mark.parametrize(
    "arguments", ["convert --input=in --to=csv", "convert --input=in --to=conll", "inspect --data=in"]
)
def test_no_other_output_hands_an_escape_to_a_terminal(on_terminal, arguments):
    write(Path("in"), [marked("a [b\x1bc](T\x1bc\x9b)")])
    output = on_terminal(*arguments.split())
    assert "\\x1bc" in output and "\x1bc" not in output and "\x9b" not in output


def test_a_notebook_shows_marks_and_keeps_text_as_text(tagger):
    page = tfner.show([marked("<script> [<b>](<i>)")])._repr_html_()
    assert "&lt;script&gt; <mark" in page and "&lt;i&gt;</b>" in page and "<script" not in page
    tagged = tagger.tag(["7 : Mira visits Oslo .", "nothing happened ."])
    tagged.reverse()
    assert tagged[0] == [] and tagged._repr_html_().index("nothing") < tagged._repr_html_().index(">Mira<")
