"""The last word on every run, which `kafka2bq verify` has."""

import json

from kafka2bq_loadtest.result import Accounting
from kafka2bq_loadtest.scenarios.run import Run
from kafka2bq_loadtest.service import KAFKA2BQ, ServiceProcess

_TIMEOUT = 120
_SLOWEST_RATE = 10_000


def account(run: Run) -> Accounting:
    run.step("Verifying")
    produced = run.load.acknowledged + run.produced_to_neighbours
    with ServiceProcess(run.sandbox.config, "--json", command=(*KAFKA2BQ, "verify")) as verify:
        verify.wait(_TIMEOUT + produced / _SLOWEST_RATE)
        if not verify.stdout:
            raise verify.failure("kafka2bq verify failed.")
        verification = json.loads(verify.stdout)

    totals, verdict = verification["totals"], verification["verdict"]
    # It vouches only for what the group has committed, so what was never consumed is added here.
    missing = max(totals["missing"], produced - totals["landed"] - totals["dead_lettered"])
    run.check("Missing records", f"{missing:,}", "0", missing == 0)
    run.check("kafka2bq verify", verdict, "passed", verdict == "passed")
    return Accounting(produced, totals["landed"], totals["dead_lettered"], missing, totals["duplicates"])
