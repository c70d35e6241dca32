"""What the service says about itself."""

from kafka2bq.telemetry import metrics
from kafka2bq.telemetry.http import Health, serving
from kafka2bq.telemetry.logs import (
    configure_logs,
    flush_logs,
    log,
    printable,
    report_retry,
    seconds_since_error,
)
from kafka2bq.telemetry.tally import Tally

__all__ = [
    "Health",
    "Tally",
    "configure_logs",
    "flush_logs",
    "log",
    "metrics",
    "printable",
    "report_retry",
    "seconds_since_error",
    "serving",
]
