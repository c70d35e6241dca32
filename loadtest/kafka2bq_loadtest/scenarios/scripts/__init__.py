"""The scenarios, one to a file."""

from kafka2bq_loadtest.scenarios.scripts import (
    catch_up,
    chaos,
    endurance,
    isolation,
    overload,
    scale_out,
    steady,
)

SCENARIOS = {
    script.SCENARIO.name: script.SCENARIO
    for script in (steady, catch_up, overload, endurance, scale_out, chaos, isolation)
}
