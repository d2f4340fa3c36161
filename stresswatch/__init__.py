"""Stresswatch finds what weighs on a community, and says when something new takes hold."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stresswatch.api import Alert, InputError, Line, ModelError, StoreError, Stresswatch

__all__ = ["Alert", "InputError", "Line", "ModelError", "StoreError", "Stresswatch"]


def __getattr__(name: str) -> object:
    """The API is imported on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("stresswatch.api"), name)
