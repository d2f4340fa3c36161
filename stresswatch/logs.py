"""The logs of the commands that run as services: one line an event, on standard error."""

import logging

from stresswatch.extras import needing
from stresswatch.settings import Settings

_OURS = ("modelserver", "streams", "stresswatch", "trainer", "warehouse")


def start_logging(settings: Settings) -> None:
    """Libraries are heard from warnings up: below that, Faust logs the messages themselves."""
    with needing("stack"):
        import structlog

    as_json = settings.log_format == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.processors.TimeStamper("iso", key="time"),
                structlog.stdlib.add_log_level,
                structlog.stdlib.add_logger_name,
                structlog.processors.format_exc_info,
            ],
            processor=structlog.processors.JSONRenderer()
            if as_json
            else structlog.processors.LogfmtRenderer(),
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    for name in (
        "aiokafka",
        "kafka",
    ):  # In an outage they log each try. The step that fails is logged anyway.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    for name in _OURS:
        logging.getLogger(name).setLevel(logging.INFO)
