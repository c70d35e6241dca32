"""Requests in the versions that aiokafka lacks.

Their layouts are kio's, which are generated from Kafka's own message specifications.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import ModuleType
from typing import Any, ClassVar

from aiokafka.errors import IncompatibleBrokerVersion
from kio.index import load_payload_module, load_response_schema
from kio.static.constants import EntityType

from kafka2bq.kafka.protocol.entities import pack, unpack


class TypedRequest(ABC):
    """It leaves in the highest of `VERSIONS` that the broker knows. The answer is kio's class for that."""

    API_KEY: ClassVar[int]
    VERSIONS: ClassVar[range]

    @abstractmethod
    def payload(self, layout: ModuleType) -> Any:
        """`layout` holds kio's classes for one version of the request."""

    def prepare(self, versions: Mapping[int, tuple[int, int]]) -> "PackedRequest":
        version = common_version(self, versions)
        payload = self.payload(load_payload_module(self.API_KEY, version, EntityType.request))
        return PackedRequest(self.API_KEY, version, payload.__flexible__, pack(payload))


def common_version(request: Any, versions: Mapping[int, tuple[int, int]]) -> int:
    """The highest of the request's `VERSIONS` that a broker knows."""
    lowest, highest = versions.get(request.API_KEY, (0, -1))
    version: int = min(highest, request.VERSIONS[-1])
    if version < max(lowest, request.VERSIONS[0]):
        raise IncompatibleBrokerVersion(type(request).__name__)
    return version


class PackedRequest:
    """A request in one version, which also reads its answer."""

    def __init__(self, api_key: int, version: int, is_flexible: bool, body: bytes) -> None:
        self.API_KEY, self.API_VERSION, self.is_flexible, self._body = api_key, version, is_flexible, body

    def encode(self) -> bytes:
        return self._body

    def decode(self, data: memoryview) -> Any:
        return unpack(load_response_schema(self.API_KEY, self.API_VERSION), bytes(data))
