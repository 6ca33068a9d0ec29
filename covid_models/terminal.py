"""Printing file names, for both commands."""

import io
import sys


def escape_what_cannot_be_printed() -> None:
    """Output sent to a file on Windows is in cp1252, and a name outside it must not end the run."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """A file's name must not move the cursor or forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
