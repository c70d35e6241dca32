"""Runs plans over Kafka's bytes, with no I/O.

Two engines write the same rows: `reference` is built on fastavro and easy to read, and `native` is fast.
"""

from kafka2bq.engine.encoder import NATIVE_AVAILABLE, Encoded, Encoder
from kafka2bq.engine.records import pack_records, read_records

__all__ = ["NATIVE_AVAILABLE", "Encoded", "Encoder", "pack_records", "read_records"]
