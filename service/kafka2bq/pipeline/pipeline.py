"""A set of partitions streaming into their tables, under one budget."""

import asyncio
from collections.abc import Mapping

from kafka2bq.bigquery import Table, UnflushedRows
from kafka2bq.kafka import Fetcher
from kafka2bq.model import Partition
from kafka2bq.pipeline.context import Context
from kafka2bq.pipeline.lane import Lane, Outlet
from kafka2bq.runtime import Budget, Supervisor

_STALL_SECONDS = 2


class Pipeline:
    """Knows nothing of groups or commits. Whoever runs it reads each lane's ledger."""

    def __init__(
        self,
        context: Context,
        spans: Mapping[Partition, range],
        table: str | None = None,
        buffered: bool = False,
    ) -> None:
        # Fetched records get a share of their own: they could otherwise fill the budget and never move on.
        limit = context.config.flow.max_in_flight_bytes
        self._fetcher = Fetcher(context.cluster, prefetch_bytes=limit // 4)
        self._budget = Budget(limit - limit // 4)
        encoders = {partition: context.encoder(partition.topic, table) for partition in spans}
        self._shares = {
            table: self._budget.share() for table in {encoder.table for encoder in encoders.values()}
        }

        def outlet(table: Table, unflushed: UnflushedRows | None) -> Outlet:
            return Outlet(context.bigquery.writer(table, unflushed), self._shares[table], unflushed)

        # A stream that partitions shared would repeat rows when a commit is stored for only some of them.
        common = {} if buffered else {table: outlet(table, None) for table in self._shares}
        self.lanes = [
            Lane(
                context,
                partition,
                spans[partition],
                self._fetcher,
                encoder,
                common.get(encoder.table) or outlet(encoder.table, UnflushedRows()),
            )
            for partition, encoder in encoders.items()
        ]
        self._writers = {lane.outlet.writer for lane in self.lanes}

    @property
    def in_flight_bytes(self) -> int:
        return self._fetcher.budget.used + self._budget.used

    @property
    def blocked(self) -> dict[str, str]:
        """Each blocked partition, with the cause."""
        return {str(lane.partition): str(lane.obstacle) for lane in self.lanes if lane.obstacle}

    @property
    def is_stuck(self) -> bool:
        """Nothing is left to do but what is blocked."""
        return bool(self.blocked) and all(lane.finished or lane.obstacle for lane in self.lanes)

    async def run(self) -> None:
        """Returns when every lane has reached its end or has drained."""
        async with Supervisor() as supervisor:
            supervisor.spawn_daemon(self._fetcher.run())
            supervisor.spawn_daemon(self._shed_stalled())
            for table in self._shares:
                supervisor.spawn_daemon(table.watch())
            for writer in self._writers:
                supervisor.spawn_daemon(writer.run())
            async with Supervisor() as lanes:
                for lane in self.lanes:
                    lanes.spawn(lane.run())
                await lanes.idle()

    def drain(self) -> None:
        for lane in self.lanes:
            lane.stop()
        for writer in self._writers:
            writer.hurry()

    async def _shed_stalled(self) -> None:
        """Records that wait for a stuck table must not keep those of other tables from being fetched."""
        while True:
            releases = {share: share.releases for share in self._budget.shares}
            await asyncio.sleep(_STALL_SECONDS)
            for lane in self.lanes:
                if lane.outlet.budget.releases == releases[lane.outlet.budget]:
                    lane.shed()
