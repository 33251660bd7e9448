"""The ways in which a request can fail, each with its exit status."""


class BadInput(ValueError):
    """Bad usage, or a file that is not what it should be: exit status 2."""


class InvalidProgram(BadInput):
    """Operands, attributes or values on which an op is not defined."""


class CannotRun(RuntimeError):
    """A sound request that this machine cannot serve: exit status 3."""


def require(condition: object, message: str) -> None:
    """Reject the program, with the cause, unless the condition holds."""
    if not condition:
        raise InvalidProgram(message)
