"""Too little memory or CPU for all that is waiting."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from kafka2bq.units import MiB
from tests.e2e.metrics import total
from tests.e2e.topics import create_topics, send_to_each


@contextmanager
def cpu_limit(service, share):
    """Stops the process for most of each period, as a container's limit does."""

    def throttle():
        while not ended.wait(0.1 * share):
            service.signal(signal.SIGSTOP)
            time.sleep(0.1 * (1 - share))
            service.signal(signal.SIGCONT)

    ended = Event()
    with ThreadPoolExecutor() as background:
        throttling = background.submit(throttle)
        try:
            yield
        finally:
            ended.set()
    throttling.result()


def test_many_tables_in_an_outage_share_one_bound_on_memory(job):
    topics = create_topics(job, 30)
    tables = [f"{job.dataset}.{topic}" for topic in topics]
    job.bigquery.configure(keep="kafka")
    job.inject("server_error")
    service = job.start(kafka={"topics": topics}, flow={"max_in_flight_bytes": "16MiB"})
    idle = service.rss

    send_to_each(job, topics, job.events(range(1500), note="x" * 2000))  # Five times the budget in all.
    service.wait_until(lambda: all(job.bigquery.stats(table).faults for table in tables), "each table's turn")

    assert total(service, "in_flight_bytes") < 20 * MiB
    assert service.peak_rss - idle < 60 * MiB


def test_many_partitions_on_little_cpu_go_on_after_a_pause(new_job):
    job = new_job(partitions=(count := 1000))
    job.configure(kafka={"properties": {"session.timeout.ms": 60_000}})
    send_to_each(job, [job.topic], job.events([0]), partitions=count)
    job.inject("hang")
    service = job.start()

    with cpu_limit(service, 0.05):
        service.wait_until(lambda: job.stats().faults, "the pause")
        time.sleep(6)  # Long enough for the pause to count as an outage.
        job.bigquery.clear_faults()
        job.wait_until_committed(service)

    assert job.landed() == (count, count, 0)
