"""The error that a user can act on."""

import re


class UserError(Exception):
    """A fault in the user's files or options. The message is one line: the file, what was found, and the fix."""


def user_error_in(error: BaseException | None) -> UserError | None:
    """The user's mistake under MONAI's wrappers, if that is what caused `error`."""
    while error is not None:
        if isinstance(error, UserError):
            return error
        # A data loader's worker process hands an error over as the text of its traceback.
        if found := re.search(rf"^{__name__}\.UserError: (.*)$", str(error), re.MULTILINE):
            return UserError(found[1])
        error = error.__cause__
    return None


def checked_share(name: str, value: float) -> float:
    """For a constructor's argument."""
    if not (isinstance(value, int | float) and 0 <= value <= 1):
        raise UserError(f"{name} is {value!r}; give a number from 0 to 1.")
    return value


def checked_count(name: str, value: int, *, least: int = 1) -> int:
    if type(value) is not int or value < least:
        raise UserError(f"{name} is {value!r}; give a whole number from {least} up.")
    return value
