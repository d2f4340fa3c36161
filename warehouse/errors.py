"""The error that the store raises for something a user can put right."""


class StoreError(Exception):
    """The store refused a request or cannot be opened. The message names the cause and the next step."""
