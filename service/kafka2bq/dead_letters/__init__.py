"""Records that can never become rows: how they are stored, limited, read and replayed."""

from kafka2bq.dead_letters.format import DeadLetter
from kafka2bq.dead_letters.limit import DeadLetterLimit
from kafka2bq.dead_letters.producer import DeadLetterTopic

__all__ = ["DeadLetter", "DeadLetterLimit", "DeadLetterTopic"]
