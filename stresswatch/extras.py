"""A clear error for a feature whose optional packages are not installed."""

from collections.abc import Iterator
from contextlib import contextmanager

from streams.errors import InputError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Goes around the imports that need this extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}. Install the extra: pip install '.[{extra}]'.") from error
