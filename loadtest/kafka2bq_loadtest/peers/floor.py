"""The floor: kafka2bq's own source fetches, checks and decompresses the topic, and nothing else happens.

With no rows to show for it, it prints how many records it has read.
"""

import argparse
from contextlib import closing
from pathlib import Path

import uvloop

from kafka2bq.config import Config, load_config
from kafka2bq.kafka import Cluster, Coordinator, Fetcher
from kafka2bq.ledger import ENDLESS
from kafka2bq.model import Partition
from kafka2bq.runtime import Supervisor, tune_memory


async def consume(config: Config) -> None:
    records = 0

    async def read(source: Fetcher, partition: Partition, offset: int) -> None:
        nonlocal records
        async for chunk in source.read(partition, range(offset, ENDLESS)):
            records += chunk.next_offset - chunk.first_offset
            print(records, flush=True)

    with closing(Cluster(config.kafka)) as cluster:
        [partitions] = (await cluster.partitions(config.kafka.topics)).values()
        committed = await Coordinator(cluster, config.kafka.group_id).committed(partitions)
        source = Fetcher(cluster, prefetch_bytes=config.flow.max_in_flight_bytes // 4)
        async with Supervisor() as supervisor:
            for partition, (offset, _) in committed.items():
                supervisor.spawn_daemon(read(source, partition, offset))
            await source.run()


def main() -> None:
    parser = argparse.ArgumentParser(description="Fetch a topic and do nothing.")
    parser.add_argument("-c", dest="config", type=Path, required=True)
    config = load_config(parser.parse_args().config)
    tune_memory()
    uvloop.run(consume(config))


if __name__ == "__main__":
    main()
