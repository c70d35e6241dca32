"""What we keep in the metadata of a committed offset: an intent to flush, or a truncation.

These are stored formats.
"""

import re

import orjson

from kafka2bq.bigquery import STREAM_NAME, FlushIntent
from kafka2bq.model import BlockedError

_MARK = "kafka2bq:"
_TRUNCATED = "kafka2bq-truncated-to:"
_VERSION = 1
_OFFSETS = range(2**63)


def write_intent(intent: FlushIntent) -> str:
    return _MARK + orjson.dumps({"version": _VERSION, **intent._asdict()}).decode()


def holds_intent(metadata: str) -> bool:
    """Other tools write metadata too."""
    return metadata.startswith(_MARK)


def read_intent(metadata: str) -> FlushIntent:
    """Raises BlockedError for one that this version cannot carry out."""
    try:
        intent = orjson.loads(metadata.removeprefix(_MARK))
    except ValueError:
        intent = None
    match intent:
        case {
            "version": version,
            "stream": str(stream),
            "flush_to": int(to),
            "next_offset": int(offset),
            "time": int(time),
        }:
            if (
                version == _VERSION
                and STREAM_NAME.fullmatch(stream)
                and to in _OFFSETS
                and offset in _OFFSETS
            ):
                return FlushIntent(stream, to, offset, time)
    raise BlockedError(
        "unknown_intent",
        f"The committed offset holds an intent that this version cannot read: {metadata[:300]}. "
        "Run the version that wrote it, and stop that in good order. "
        "Resetting the offset also clears the intent, but may repeat or lose rows.",
    )


def write_truncation(end: int | None) -> str:
    return "" if end is None else f"{_TRUNCATED}{end}"


def read_truncation(metadata: str) -> int | None:
    match = re.fullmatch(rf"{_TRUNCATED}([0-9]{{1,18}})", metadata)
    return int(match[1]) if match else None
