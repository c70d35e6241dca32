"""Asks for /metrics as Prometheus would, so that serving it is part of the cost."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import requests

from kafka2bq_loadtest.service import ServiceProcess
from kafka2bq_loadtest.stack.lifecycle import HOST, Resource

SCRAPE_SECONDS = 15

_TIMEOUT = 60


class Scraper(Resource):
    """A scrape that failed is raised when it stops."""

    def __init__(self, process: ServiceProcess, interval: float) -> None:
        super().__init__()
        self._process = process
        self._interval = interval

    def _open(self, cleanup: ExitStack) -> None:
        url = f"http://{HOST}:{self._process.wait_for('listening')['port']}/metrics"
        stopped = Event()
        scraping = cleanup.enter_context(ThreadPoolExecutor(1, "scraper")).submit(self._scrape, url, stopped)
        cleanup.callback(scraping.result)
        cleanup.callback(stopped.set)

    def _scrape(self, url: str, stopped: Event) -> None:
        with requests.Session() as session:
            session.trust_env = False  # A proxy has no business on loopback.
            while not stopped.wait(self._interval):
                try:
                    session.get(url, timeout=_TIMEOUT).raise_for_status()
                except requests.RequestException as error:
                    raise self._process.failure(f"The service did not serve /metrics: {error}") from None
