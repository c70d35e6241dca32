"""Which offsets there are to verify: those in the range of time that the group has committed."""

from collections.abc import Collection
from datetime import datetime

from kafka2bq.kafka import Coordinator
from kafka2bq.model import Failure, Partition
from kafka2bq.operations.spans import cut_by_retention, spans_between
from kafka2bq.operations.verify.report import Account
from kafka2bq.pipeline import Context
from kafka2bq.runtime import retry_forever


async def open_accounts(
    context: Context, partitions: Collection[Partition], since: datetime | None, until: datetime | None
) -> dict[Partition, Account]:
    spans = await spans_between(context.cluster, partitions, since, until)
    cut = set(await cut_by_retention(context.cluster, spans))
    group = Coordinator(context.cluster, context.config.kafka.group_id)
    committed = await retry_forever(lambda: group.committed(partitions))
    if not committed:
        raise Failure(
            f"Group {group.group_id} has no offsets for these topics, so there is nothing to verify. "
            "Check kafka.group_id."
        )
    accounts = {}
    for partition, span in sorted(spans.items()):
        reached = committed[partition].offset if partition in committed else span.start
        stop = min(max(reached, span.start), span.stop)
        account = accounts[partition] = Account(*partition, span.start, stop, not_consumed=span.stop - stop)
        if partition in cut and reached < span.start:
            account.doubt("Kafka's retention has taken records that the group had not consumed.")
        elif partition in cut and (since or (until and not span)):
            account.doubt("Kafka's retention may have taken the start of the range.")
    return accounts
