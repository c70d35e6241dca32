"""Counts the waiting dead letters by reason."""

import re
from collections.abc import AsyncIterable
from dataclasses import dataclass

from kafka2bq.dead_letters.format import DeadLetter

# What differs from one record to the next: quoted values and numbers, except for the id of a schema.
_PARTICULARS = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|(?<!schema )-?\d[\d.,:TZ-]*)""")
_MAX_REASONS = 1000


@dataclass
class Reason:
    """Letters that are alike. The reason and the coordinates are those of the first."""

    count: int
    topic: str
    stage: str
    reason: str
    partition: int
    offset: int


@dataclass(frozen=True)
class Listing:
    waiting: int
    reasons: list[Reason]  # the commonest first


async def count_by_reason(letters: AsyncIterable[DeadLetter]) -> Listing:
    waiting = 0
    reasons: dict[tuple[str, str, str], Reason] = {}
    async for letter in letters:
        waiting += 1
        _count(letter, reasons)
    return Listing(waiting, sorted(reasons.values(), key=lambda reason: -reason.count))


def _count(letter: DeadLetter, reasons: dict[tuple[str, str, str], Reason]) -> None:
    topic, number = letter.origin
    kind, text = (topic, letter.stage, _PARTICULARS.sub("", letter.reason)), letter.reason
    if kind not in reasons and len(reasons) >= _MAX_REASONS:
        kind, text = (topic, letter.stage, ""), "other reasons"
    reasons.setdefault(kind, Reason(0, topic, letter.stage, text, number, letter.record.offset)).count += 1
