"""Records that can never become rows: how they are stored, limited, read and replayed."""

from kafka2bq.dead_letters.format import DeadLetter
from kafka2bq.dead_letters.limit import DeadLetterLimit
from kafka2bq.dead_letters.listing import Listing, count_by_reason
from kafka2bq.dead_letters.producer import DeadLetterTopic
from kafka2bq.dead_letters.reader import DeadLetterReader, Origin, waiting_letters
from kafka2bq.dead_letters.replay import Replay
from kafka2bq.dead_letters.replayer import Replayed, Replayer

__all__ = [
    "DeadLetter",
    "DeadLetterLimit",
    "DeadLetterReader",
    "DeadLetterTopic",
    "Listing",
    "Origin",
    "Replay",
    "Replayed",
    "Replayer",
    "count_by_reason",
    "waiting_letters",
]
