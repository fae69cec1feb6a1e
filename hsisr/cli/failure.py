"""How a failure reaches the user: one sentence and an exit code."""

from hsisr.cli.terminal import warn
from hsisr.core.errors import HsisrError, UsageError

FAILURES = (HsisrError, OSError, MemoryError)
FAILED, WRONG_CALL = 1, 2


def describe(error: BaseException) -> str:
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return (
            f"{error.strerror or error}{where}; check the path, its permissions and the free space."
        )
    if isinstance(error, MemoryError):
        return "There is not enough memory; close other programs, or take a part of the cube."
    return str(error)


def report_failure(error: BaseException) -> int:
    warn(f"Error: {describe(error)}")
    return WRONG_CALL if isinstance(error, UsageError) else FAILED
