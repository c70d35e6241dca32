"""A model of the schema registry. A call returns its error, if it has one."""

from kafka2bq.formats import parse_schema
from kafka2bq.model import TransientError
from kafka2bq.registry import NoSuchSchema
from tests.simulation.chance import Fault
from tests.simulation.topics import SCHEMA, SCHEMA_IDS

_PARSED = parse_schema(SCHEMA)
_TOPICS = {schema_id: topic for topic, ids in SCHEMA_IDS.items() for schema_id in ids}


class RegistryModel:
    def __init__(self, outages):
        self._outages = outages

    def serve(self, schema_id):
        if schema_id not in _TOPICS:
            return NoSuchSchema(f"schema {schema_id} is not in the registry")
        if self._outages.holds(Fault.REGISTRY_DOWN, _TOPICS[schema_id], 0.3):
            return TransientError("registry", "The schema registry answered 503.")
        return _PARSED
