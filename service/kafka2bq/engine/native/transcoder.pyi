from kafka2bq.engine.step import Step
from kafka2bq.formats import SchemaIds
from kafka2bq.formats.framing import Framing
from kafka2bq.mapping import Plan
from kafka2bq.model import Chunk

class NativeEngine:
    def __init__(self, framing: Framing, avro_keys: bool) -> None: ...
    def learn(self, ids: SchemaIds, plan: Plan | None) -> None: ...
    def run(self, chunk: Chunk, now: int) -> Step: ...
