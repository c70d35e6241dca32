"""Writes dead letters to BigQuery under their original coordinates. Their own topic is never written to."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from kafka2bq.bigquery import Table, Writer, WriteResult
from kafka2bq.dead_letters import DeadLetter
from kafka2bq.engine import pack_records, read_records
from kafka2bq.kafka import Fetcher, OffsetLost, end_offsets
from kafka2bq.model import BlockedError, Chunk, InvalidRecord, Partition, Record, RecoverableError
from kafka2bq.operations.reader import Origin
from kafka2bq.pipeline import Context
from kafka2bq.runtime import Supervisor, retry_forever
from kafka2bq.telemetry import log


@dataclass
class Replayed:
    rows_written: int = 0
    still_bad: int = 0  # put back in the dead-letter topic, with their present reason
    gone: int = 0  # stored by their coordinates alone, and no longer in their own topic
    blocked: str | None = None


class Replayer:
    def __init__(self, context: Context, fetcher: Fetcher, supervisor: Supervisor) -> None:
        self.result = Replayed()
        self._context = context
        self._fetcher = fetcher
        self._supervisor = supervisor
        self._writers: dict[Table, Writer] = {}

    async def deliver(self, letters: list[DeadLetter]) -> None:
        """Afterwards each letter is a row, or is in the dead-letter topic again."""
        origins: dict[Origin, dict[int, DeadLetter]] = defaultdict(dict)
        for letter in letters:
            if letter.omitted:  # These may be huge, so they go one at a time.
                if whole := await self._completed(letter):
                    await self._deliver(Origin.of(letter), {letter.record.offset: whole})
            else:
                origins[Origin.of(letter)][letter.record.offset] = letter
        async with Supervisor() as deliveries:
            for origin, by_offset in origins.items():
                deliveries.spawn(self._deliver(origin, by_offset))
            await deliveries.idle()

    async def _completed(self, letter: DeadLetter) -> DeadLetter | None:
        with suppress(OffsetLost):
            record = await self._fetch(letter.origin, letter.record.offset)
            if record and record.timestamp == letter.record.timestamp:  # Or else the topic was made anew.
                return letter._replace(record=record, omitted=False)
        log.warning("record gone", partition=str(letter.origin), offset=letter.record.offset)
        self.result.gone += 1
        return None

    async def _fetch(self, origin: Partition, offset: int) -> Record | None:
        cluster = self._context.cluster
        if origin not in (await retry_forever(lambda: cluster.partitions([origin.topic]))).get(
            origin.topic, ()
        ):
            return None
        end = (await retry_forever(lambda: end_offsets(cluster, [origin])))[origin]
        chunks = [chunk async for chunk in self._fetcher.read(origin, range(offset, min(offset + 1, end)))]
        return next((record for chunk in chunks for record in read_records(chunk)), None)

    async def _deliver(self, origin: Origin, letters: dict[int, DeadLetter]) -> None:
        unsettled, invalid = sorted(letters), []
        while unsettled:
            batches = tuple(pack_records([letters[offset].record]) for offset in unsettled)
            chunk = Chunk(origin.partition, unsettled[0], unsettled[-1] + 1, batches)
            result = await self._write(chunk, origin.table)
            self.result.rows_written += result.written
            invalid += result.invalid
            settled = {invalid_record.offset for invalid_record in result.invalid}
            unsettled = [
                offset
                for offset in unsettled
                if offset not in settled and any(offset in span for span in result.given_back)
            ]
            if isinstance(result.error, BlockedError):
                self.result.blocked = str(result.error)
                invalid += [InvalidRecord(offset, "write", self.result.blocked) for offset in unsettled]
                break
        returned = [
            letters[offset]._replace(stage=stage, reason=reason, replays=letters[offset].replays + 1)
            for offset, stage, reason in invalid
        ]
        topic = self._context.dead_letters
        assert topic
        # Giving up here would have the next replay repeat the rows that have just landed.
        await retry_forever(lambda: topic.store(returned), through=RecoverableError)
        self.result.still_bad += len(returned)

    async def _write(self, chunk: Chunk, table: str | None) -> WriteResult:
        """As much of the chunk as one step of the encoder takes. The rest is given back."""
        encoder = self._context.encoder(chunk.partition.topic, table)
        encoded = encoder.encode(chunk)
        result = (
            await self._writer(encoder.table).submit(encoded.rows).outcome()
            if encoded.rows
            else WriteResult()
        )
        result.invalid += encoded.invalid
        result.given_back.append(range(encoded.next_offset, chunk.next_offset))
        if encoded.schema_ids:
            try:
                await encoder.learn(encoded.schema_ids)
            except BlockedError as error:
                result.error = error
        return result

    def _writer(self, table: Table) -> Writer:
        if table not in self._writers:
            writer = self._writers[table] = self._context.bigquery.writer(table)
            writer.hurry()
            self._supervisor.spawn_daemon(writer.run())
        return self._writers[table]
