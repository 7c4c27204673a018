"""Every error and warning that the package raises on purpose."""


class MultiagenticError(Exception):
    """Root of the package's errors."""


class InputError(MultiagenticError, ValueError):
    """The input is wrong, ambiguous or past a stated limit; the message says how to mend it."""


class UnknownKeywordError(InputError, TypeError):
    """A keyword is none of a function's options. As in plain Python, it is a ``TypeError``."""


class SolverError(MultiagenticError, RuntimeError):
    """A computation did not reach an answer that can be trusted."""


class NoSolutionError(SolverError):
    """A point, objective or dual was read from a solution that has none."""


class ResultWarning(UserWarning):
    """The result stands, but differs from what was asked for in the way that the message says."""
