"""Feeds the native engine damaged Avro, framing and batches, and holds it to what the reference does.

`make fuzz` runs this under sanitizers. A failure is repeated by giving it the seed that it printed.
"""

import argparse
import ctypes
import itertools
import json
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random
from uuid import UUID

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from kafka2bq.engine.reference.engine import ReferenceEngine
from kafka2bq.formats import SchemaIds
from kafka2bq.formats.avro.schema import Field
from kafka2bq.formats.framing import KEY_HEADER, VALUE_HEADER, tag
from kafka2bq.formats.wire import varint
from kafka2bq.limits import STEP_BYTES
from kafka2bq.mapping import Column, Layout, Plan, TableSchema, build_plan, columns_for
from kafka2bq.mapping.keys import keyed
from kafka2bq.model import Chunk, Record
from tests.engine.batches import batch, packed
from tests.engine.steps import outcomes
from tests.engine.strategies import altered_table, messages, schemas
from tests.engine.support import PARTITION, TIMESTAMP, parse
from tests.engine.tables import row_class, serialized_rows

IDS = (7, UUID(int=7))
NOW = TIMESTAMP * 1000
EDGES = [sign * 2**power + step for sign in (1, -1) for power in (0, 6, 12, 31, 62) for step in (-1, 0, 1)]
SPLINTERS = [
    *map(varint, [*EDGES, 2**63 - 1, -(2**63)]),
    *(b"\xff" * 10, b"\x80\0", b"\xc3\1", b"\xf0\x9f", b'"\\\0' * 9, b".1234567890", b"\2" * 300),
]


@dataclass
class Topic:
    """A plan, and sound messages to damage."""

    plan: Plan
    table: tuple[Column, ...]
    framing: str
    avro_keys: bool
    values: list[bytes]
    keys: list[bytes]

    def engine(self, kind):
        engine = kind(self.framing, self.avro_keys)
        for schema_id, key_id in itertools.product((None, *IDS), repeat=2):
            engine.learn(SchemaIds(schema_id, key_id), self.plan)
        return engine

    def parse_rows(self, data):
        if self.plan.output == "json":
            return json.loads(b"[%b]" % data[:-1])
        return [self._row_class.FromString(row) for row in serialized_rows(data)]

    @cached_property
    def _row_class(self):
        return row_class(self.table)


@st.composite
def topics(draw, random):
    framing = random.choice(["bare", "confluent"])
    key_format = random.choice([None, "string", "bytes", "avro" if framing == "confluent" else None])
    schema = value = parse(draw(schemas()))
    keys = [b"", "clé".encode()]
    if key_format:
        key = parse(draw(schemas()) if key_format == "avro" else key_format)
        schema = keyed(value, Field("_key", key))
        keys = [draw(messages(key)) for _ in range(2)] if key_format == "avro" else keys
    layout = Layout(output=random.choice(["json", "protobuf"]))
    table = columns_for(schema, layout)
    if random.random() < 0.5:
        table = altered_table(random, schema, table, layout)
    values = [draw(messages(value)) for _ in range(3)]
    return Topic(build_plan(schema, table, layout), table, framing, key_format == "avro", values, keys)


def mutate(random, data, chance):
    while random.random() < chance:
        start = random.randint(0, len(data))
        splinter = random.choice(
            [random.choice(SPLINTERS), random.randbytes(1), data[start // 2 : start], b""]
        )
        data = data[:start] + splinter + data[start + random.choice([0, 1, 1, len(splinter), len(data)]) :]
    return data


def framed(random, avro, header_name):
    """The message and its headers."""
    schema_id = random.choice(IDS)
    frame = mutate(random, tag(schema_id), 0.03)
    if isinstance(schema_id, UUID) or random.random() < 0.2:
        return avro, ((header_name, frame),)
    return frame + avro, ()


def damaged_record(random, topic, offset):
    value = mutate(random, random.choice(topic.values), 0.55)
    key = mutate(random, random.choice(topic.keys), 0.2)
    value_headers = key_headers = ()
    if topic.framing == "confluent":
        value, value_headers = framed(random, value, VALUE_HEADER)
    elif random.random() < 0.3:
        value = mutate(random, topic.plan.marker, 0.2) + value
    if topic.avro_keys:
        key, key_headers = framed(random, key, KEY_HEADER)
    key, value = (None if random.random() < 0.05 else each for each in (key, value))
    return Record(
        offset, random.choice([TIMESTAMP, *EDGES[:8], 2**61]), key, value, key_headers + value_headers
    )


def damaged_chunk(random, topic):
    size = random.choice([1, 1, 4, 24])
    records = [damaged_record(random, topic, offset) for offset in range(size)]
    data = batch(records, payload=mutate(random, packed(records), 0.2), count=size + (random.random() < 0.02))
    # `bytes` keeps a zero after its end, where AddressSanitizer would not notice a read.
    exact = memoryview((ctypes.c_ubyte * len(data)).from_buffer_copy(data)).cast("B")
    return Chunk(PARTITION, 0, size, exact)


def outcome(engine, chunk):
    [only] = outcomes(lambda chunks: engine.run(chunks, TableSchema(), STEP_BYTES, 0, NOW), [replace(chunk)])
    return only


def fuzz(number, plans, chunks_per_plan, compare_every=1):
    """Returns counts of what was tried. The reference is far slower, so it may be given only a sample."""
    from kafka2bq.engine.native.transcoder import NativeEngine

    random, tally = Random(number), Counter()

    @seed(number)
    @settings(
        max_examples=plans,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def try_topic(data):
        random.seed(data.draw(st.integers()) + number)
        topic = data.draw(topics(random))
        native, reference = topic.engine(NativeEngine), topic.engine(ReferenceEngine)
        tally["plans"] += 1
        for index in range(chunks_per_plan):
            chunk = damaged_chunk(random, topic)
            found = outcome(native, chunk)
            tally.update(batches=1, records=chunk.next_offset, corrupt_batches=isinstance(found.stop, tuple))
            tally[f"{topic.plan.output}_rows"] += len(topic.parse_rows(bytes(found.data)))
            tally["invalid"] += len(found.invalid)
            if index % compare_every == 0:
                assert found == outcome(reference, chunk), bytes(chunk.data)
                tally["compared"] += chunk.next_offset

    try_topic()
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--seed", type=int, default=int(time.time()))
    options = parser.parse_args()
    deadline, total = time.monotonic() + options.seconds, Counter()
    for number in itertools.count(options.seed):
        print(f"seed {number}", end=": ", flush=True)
        total += fuzz(number, plans=40, chunks_per_plan=100, compare_every=4)
        print(", ".join(f"{count:,} {name}" for name, count in total.items()), flush=True)
        if time.monotonic() > deadline:
            break


if __name__ == "__main__":
    main()
