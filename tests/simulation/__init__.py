"""The real service, among models of Kafka, BigQuery and the registry, in virtual time.

A seed fixes a whole schedule. To run more of them, or to look at one again:

    SIMULATION_SCHEDULES=20000 pytest tests/simulation/test_schedules.py --timeout=0
    SIMULATION_FIRST_SEED=1234 SIMULATION_SCHEDULES=1 pytest tests/simulation/test_schedules.py
"""
