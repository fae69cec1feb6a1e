"""The errors that hsisr raises. Each message is one sentence: the cause, then the remedy."""


class HsisrError(Exception):
    """The work cannot be done."""


class UsageError(HsisrError, ValueError):
    """The call itself is wrong, whatever the files hold."""


class FormatError(HsisrError):
    """A file cannot be read as a cube, or a format cannot hold one."""


class HsisrWarning(UserWarning):
    """Something that the user should know, where there is no summary to say it in."""
