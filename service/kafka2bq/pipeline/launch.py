"""From a blocking call to the event loop: signals, the collector and logs."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import TypeVar

import structlog
import uvloop

from kafka2bq.config import Config
from kafka2bq.model import BlockedError, Failure, Stopped
from kafka2bq.pipeline.catch_up import Progress
from kafka2bq.pipeline.context import Context, open_context
from kafka2bq.pipeline.service import Service, Summary
from kafka2bq.runtime import Supervisor, trim_heap_above, tune_memory, use_huge_pages
from kafka2bq.telemetry import configure_logs, flush_logs, log, metrics, serving
from kafka2bq.topic_encoder import engine_for
from kafka2bq.units import MiB

_BASE_BYTES = 256 * MiB  # that the manual allows besides the budget and the copies of requests

T = TypeVar("T")


def run(config: Config, *, catch_up: bool = False, progress: Progress | None = None) -> Summary:
    """Stream until SIGTERM or SIGINT or, with `catch_up`, up to the end offsets seen at the start."""

    async def serve(context: Context, stop: asyncio.Event) -> Summary:
        engine = engine_for(config)
        build = {
            "version": version("kafka2bq"),
            "engine": engine,
            "api": config.bigquery.api,
            "delivery": config.bigquery.delivery,
            "group": config.kafka.group_id,
        }
        log.info("starting", **build)
        metrics.BUILD.labels(**build).set(1)
        if engine != config.avro.engine:
            log.warning("native engine missing", advice="Install again with a C compiler: it is far faster.")
        service = Service(context, stop)
        async with serving(config.http, service.health):
            return await service.run(catch_up, progress)

    return launch(config, serve, grace=None)


def launch(config: Config, job: Callable[[Context, asyncio.Event], Awaitable[T]], grace: float | None) -> T:
    """Run the job on a loop of its own. SIGTERM and SIGINT set the event that it is given.

    A job that is still at work `grace` seconds later is cancelled, and Stopped is raised.
    """

    async def enforce(stop: asyncio.Event, seconds: float) -> None:
        await stop.wait()
        await asyncio.sleep(seconds)
        raise Stopped("Stopped by a signal before the work was done.")

    async def main() -> T:
        stop = asyncio.Event()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with open_context(config) as context, Supervisor() as supervisor:
            supervisor.spawn_daemon(trim_heap_above(_BASE_BYTES + config.flow.max_in_flight_bytes))
            if grace is not None:
                supervisor.spawn_daemon(enforce(stop, grace))
            try:
                return await job(context, stop)
            except BlockedError as error:
                raise Failure(str(error)) from None

    if not structlog.is_configured():
        configure_logs()
    tune_memory()
    use_huge_pages(config.flow.max_in_flight_bytes * 3 // 2)
    try:
        return uvloop.run(main())
    finally:
        flush_logs()
