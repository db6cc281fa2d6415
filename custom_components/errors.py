"""The error that a user can act on."""

import io
import sys


class UserError(Exception):
    """A fault in the user's files or options. The message is one line: the file, what was found, and the fix."""


def print_any_name() -> None:
    """For a command's start. Redirected output on Windows is in a code page that lacks most of the world's letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
