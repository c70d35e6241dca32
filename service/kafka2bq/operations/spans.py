"""From a range of time to a range of offsets in each partition."""

from collections.abc import Collection
from datetime import datetime

from kafka2bq.kafka import Cluster, end_offsets, offsets_at, start_offsets
from kafka2bq.model import ConfigError, Partition
from kafka2bq.runtime import retry_forever


async def spans_between(
    cluster: Cluster, partitions: Collection[Partition], since: datetime | None, until: datetime | None
) -> dict[Partition, range]:
    """From the first record stamped `since` or later, up to the first that is stamped `until` or later."""
    if since and until and since >= until:
        raise ConfigError("--from must be earlier than --to.")
    starts = await retry_forever(
        lambda: offsets_at(cluster, partitions, since) if since else start_offsets(cluster, partitions)
    )
    ends = await retry_forever(
        lambda: offsets_at(cluster, partitions, until) if until else end_offsets(cluster, partitions)
    )
    return {each: range(starts[each], max(starts[each], ends[each])) for each in partitions}


async def cut_by_retention(cluster: Cluster, spans: dict[Partition, range]) -> list[Partition]:
    """The partitions whose span may have started with records that Kafka no longer has."""
    oldest = await retry_forever(lambda: start_offsets(cluster, spans))
    return [partition for partition, span in spans.items() if 0 < oldest[partition] >= span.start]
