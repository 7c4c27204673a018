"""Every error and warning that the package raises on purpose."""


class MultiagenticError(Exception):
    """Root of the package's errors.

    Examples
    --------
    >>> issubclass(InputError, MultiagenticError), issubclass(SolverError, MultiagenticError)
    (True, True)
    """


class InputError(MultiagenticError, ValueError):
    """The input is wrong, ambiguous or past a stated limit; the message says how to mend it.

    Examples
    --------
    >>> import multiagentic as ma
    >>> try:
    ...     ma.LinearProgram([1, 2], A_ub=[[1, 1]])
    ... except ma.InputError as error:
    ...     print(error)
    A_ub and b_ub must be given together
    """


class UnknownKeywordError(InputError, TypeError):
    """A keyword is none of a function's options. As in plain Python, it is a ``TypeError``."""


class SolverError(MultiagenticError, RuntimeError):
    """A computation did not reach an answer that can be trusted.

    Examples
    --------
    >>> import multiagentic as ma
    >>> try:
    ...     ma.solve(ma.LinearProgram([1], maximize=True)).x
    ... except ma.SolverError as error:
    ...     print(error)
    no point: the status is unbounded.
    """


class NoSolutionError(SolverError):
    """A point, objective or dual was read from a solution that has none."""


class ResultWarning(UserWarning):
    """The result stands, but differs from what was asked for in the way that the message says.

    Examples
    --------
    To make every such warning an error:

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ResultWarning)
    """
