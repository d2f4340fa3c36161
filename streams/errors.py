"""The error that the stream code raises for a user's mistake."""


class InputError(Exception):
    """A source or a request cannot be used. The message names the cause and the next step."""


class BrokerError(InputError):
    """Kafka does not answer, or refuses. It may pass."""
