"""Measures what a contender uses while no record arrives."""

from kafka2bq_loadtest.bench.cases.case import BenchCase
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.score import Score
from kafka2bq_loadtest.bench.scraper import SCRAPE_SECONDS
from kafka2bq_loadtest.producer import produce

_SETTLING_SECONDS = 10
_WINDOW_SECONDS = 2 * SCRAPE_SECONDS


class IdleCase(BenchCase):
    figures = Figure.CORE_SHARE, Figure.PEAK_RSS

    def score(self) -> Score:
        setup = self.setup
        with setup.run(self.contender, setup.topics.records) as running:
            running.follow()  # These few records open its connections.
            running.hold(_SETTLING_SECONDS * setup.scale)
            first = running.mark()
            running.hold(_WINDOW_SECONDS * setup.scale)
            score = Score.between(first, running.mark(), running.process.peak_rss)

            # A contender that had stopped fetching would be the cheapest of all.
            running.expected += produce(setup.stack, setup.topics.names, count=1).sent
            running.follow()
        return score
