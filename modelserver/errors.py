"""The error that the model code raises for a user's mistake."""


class ModelError(Exception):
    """A bundle, or the data to build one, cannot be used. The message names the cause and the next step."""
