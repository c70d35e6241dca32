from tests.engine.fuzz import fuzz


def test_engines_agree_on_a_short_seeded_run(native):
    tally = fuzz(1, plans=60, chunks_per_plan=15)

    assert min(tally["json_rows"], tally["protobuf_rows"], tally["invalid"], tally["corrupt_batches"]) > 50
