"""Fetch positions in any state, with no broker."""

from kafka2bq.kafka import FetchBuffer, FetchPosition
from kafka2bq.model import Chunk, Partition
from kafka2bq.runtime import Account


def buffer_in(budget):
    return FetchBuffer(Account(budget), lambda: None)


def position_in(buffer, number=0, behind=0, topic="orders"):
    """It is known to have so many bytes to fetch."""
    position = FetchPosition(Partition(topic, number), buffer)
    position.is_active, position.offset, position.end, position.bytes_per_offset = True, 100, 100 + behind, 1
    return position


def arrive(position, size):
    """As the fetcher delivers a chunk."""
    chunk = Chunk(position.partition, position.offset, position.offset + 10, bytes(size))
    position.chunks.append(chunk)
    position.offset = chunk.next_offset
    position.buffer.waiting[position.partition] = position
    position.buffer.lease.resize(position.buffer.lease.size + chunk.nbytes)
    return chunk


def take(position, now=0):
    """As a reader finishes a chunk."""
    chunk = position.chunks[0]
    chunk.first_offset = chunk.next_offset
    position.buffer.taken([position], chunk.nbytes, now)
