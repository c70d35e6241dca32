"""Logs on stderr: JSON, or coloured on a terminal."""

import logging
import math
import re
import sys
import time
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from kafka2bq.model import BlockedError, RecoverableError
from kafka2bq.telemetry.metrics import RETRIES
from kafka2bq.telemetry.stderr import StderrHandler

log: structlog.stdlib.BoundLogger = structlog.get_logger("kafka2bq")

_QUIET_SECONDS = 10
_last_reported: dict[str, float] = {}


def configure_logs() -> None:
    stamps: list[Processor] = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper("iso")]
    rendering: list[Processor] = (
        [_make_printable, structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer(default=str)]
    )
    handler = StderrHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("kafka2bq").setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # Its errors reach us as exceptions.
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )


def flush_logs() -> None:
    """Wait briefly for the lines so far, so that whatever is printed next follows them."""
    for handler in logging.getLogger().handlers:
        if isinstance(handler, StderrHandler):
            handler.flush()


def report_retry(error: RecoverableError) -> None:
    """An outage fails every request in flight, so each reason gets one line now and then."""
    RETRIES.labels(error.reason).inc()
    now = time.monotonic()
    if now >= _last_reported.get(error.reason, -_QUIET_SECONDS) + _QUIET_SECONDS:
        _last_reported[error.reason] = now
        level = logging.ERROR if isinstance(error, BlockedError) else logging.WARNING
        log.log(level, "retrying", reason=error.reason, cause=str(error))


def seconds_since_error() -> float:
    return time.monotonic() - max(_last_reported.values(), default=-math.inf)


def printable(text: str) -> str:
    """Text from a record, schema or server, with its control characters spelled out for a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def _make_printable(_logger: Any, _method: str, event: EventDict) -> EventDict:
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}
