"""BUFFERED streams in the stand-in, handled through Google's own client."""

from contextlib import contextmanager, suppress

import grpc
from google.api_core.exceptions import AlreadyExists
from google.cloud.bigquery_storage_v1 import BigQueryWriteClient, types
from google.cloud.bigquery_storage_v1.services.big_query_write.transports import BigQueryWriteGrpcTransport

from tests.standin import writing

# The fields of a fault that strikes flushes and spares the creation of streams.
FLUSHES = {"on": "streams", "containing": "/streams/"}

_EVENT = writing.message(writing.field("id", "int64"), writing.field("note", "string"))


def unflushed_stream(job, events):
    """The name of a new stream of the job's table, which holds these rows."""
    parent = f"projects/{job.bigquery.project}/datasets/{job.table.replace('.', '/tables/')}"
    with _writer(job) as writer:
        stream = writer.create_write_stream(parent=parent, write_stream=types.WriteStream(type_="BUFFERED"))
        responses = writing.send(writer, writing.request(*events, schema=_EVENT, stream=stream.name))
    assert writing.codes(responses) == ["OK"]
    return stream.name


def flush(job, intent):
    with _writer(job) as writer, suppress(AlreadyExists):
        writing.flush(writer, intent["stream"], intent["flush_to"])


@contextmanager
def _writer(job):
    address = job.bigquery.grpc_endpoint.removeprefix("http://")
    with grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)]) as channel:
        yield BigQueryWriteClient(transport=BigQueryWriteGrpcTransport(channel=channel))
