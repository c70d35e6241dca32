"""A strict local stand-in for BigQuery, with faults on demand. See docs/stand-in.md."""

from kafka2bq_loadtest.stack.bigquery.arrivals import Arrivals
from kafka2bq_loadtest.stack.bigquery.faults import Fault
from kafka2bq_loadtest.stack.bigquery.standin import StandIn
from kafka2bq_loadtest.stack.bigquery.stats import Landed, Progress, Stats

__all__ = ["Arrivals", "Fault", "Landed", "Progress", "StandIn", "Stats"]
