from tests.engine.fuzz import fuzz


def test_engines_agree_on_a_short_seeded_run(native):
    tally = fuzz(1, plans=60, calls_per_plan=10)

    assert min(tally["json_rows"], tally["protobuf_rows"], tally["invalid"], tally["corrupt_batch"]) > 50
    assert min(tally["unreadable_batch"], tally["unknown_schema"]) > 10
