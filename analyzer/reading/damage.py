"""Turning a parser's failure into a message for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from fdgen.analyzer.errors import FdgenError, InputError


@contextmanager
def blaming(complaint: str, remedy: str) -> Iterator[None]:
    """Report a failure as bad input: parsers raise nearly every type of error on damaged data."""
    try:
        yield
    except FdgenError:
        raise
    except Exception as error:
        cause = printable(" ".join(f"{type(error).__name__}: {error}".split())[:160])
        raise InputError(f"{complaint} ({cause}); {remedy}") from error


def printable(text: str) -> str:
    """Text from a file, with escapes for what would break a line or steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
