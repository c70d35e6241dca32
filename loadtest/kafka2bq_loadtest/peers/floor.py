"""The floor: kafka2bq's own fetcher fetches, checks and decompresses the topic, and nothing else happens.

With no rows to show for it, it prints how many records it has read.
"""

import argparse
from collections import deque
from contextlib import closing
from pathlib import Path

import uvloop

from kafka2bq.config import Config, load_config
from kafka2bq.engine import committed_batches
from kafka2bq.engine.compression import CODECS
from kafka2bq.kafka import Cluster, Coordinator, Fetcher
from kafka2bq.model import ENDLESS, Partition
from kafka2bq.runtime import Budget, Supervisor, tune_memory


async def consume(config: Config) -> None:
    records = 0

    async def read(fetcher: Fetcher, partition: Partition, offset: int) -> None:
        nonlocal records
        async for chunk in fetcher.read(partition, range(offset, ENDLESS)):
            for batch in committed_batches(chunk):
                deque(CODECS[batch.codec](batch.data), maxlen=0)
            records += chunk.next_offset - chunk.first_offset
            print(records, flush=True)

    with closing(Cluster(config.kafka)) as cluster:
        [partitions] = (await cluster.partitions(config.kafka.topics)).values()
        committed = await Coordinator(cluster, config.kafka.group_id).committed(partitions)
        fetcher = Fetcher(cluster, Budget(config.flow.max_in_flight_bytes // 4))
        async with Supervisor() as supervisor:
            for partition, (offset, _) in committed.items():
                supervisor.spawn_daemon(read(fetcher, partition, offset))
            await fetcher.run()


def main() -> None:
    parser = argparse.ArgumentParser(description="Fetch a topic and do nothing.")
    parser.add_argument("-c", dest="config", type=Path, required=True)
    config = load_config(parser.parse_args().config)
    tune_memory()
    uvloop.run(consume(config))


if __name__ == "__main__":
    main()
