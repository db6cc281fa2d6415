"""The error that a user can act on."""


class UserError(Exception):
    """A fault in the user's files or options. The message is one line: the file, what was found, and the fix."""
