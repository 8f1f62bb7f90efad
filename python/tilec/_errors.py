class Error(RuntimeError):
    """A fault in a file or the machine, or one that a kernel met as it ran."""

    __module__ = "tilec"


class CompileError(Error):
    """A fault in a kernel's source."""

    __module__ = "tilec"


class PerformanceWarning(RuntimeWarning):
    """A variant of a kernel runs far slower than it should, as it does if it spills registers."""

    __module__ = "tilec"


# The values of TilecStatus that have a class of their own.
TYPE_ERROR, VALUE_ERROR, COMPILE_ERROR = 2, 3, 4


def make_error(status: int, message: str) -> Exception:
    return {TYPE_ERROR: TypeError, VALUE_ERROR: ValueError, COMPILE_ERROR: CompileError}.get(status, Error)(message)
