import uuid

import pytest

from kafka2bq_loadtest import commits
from kafka2bq_loadtest.bench.cases import WindowCase
from kafka2bq_loadtest.bench.cases.live import require_rate
from kafka2bq_loadtest.bench.contenders import BASELINE, CONTENDERS, Commit
from kafka2bq_loadtest.bench.figures import Figure
from kafka2bq_loadtest.bench.results import Result, Spread, as_document, comparisons, standings
from kafka2bq_loadtest.bench.score import Mark, Score, Trial
from kafka2bq_loadtest.bench.setup import BenchSetup
from kafka2bq_loadtest.bench.tables import result_table
from kafka2bq_loadtest.bench.topics import Topics, beacons, flat
from kafka2bq_loadtest.bench.workloads import WORKLOADS
from kafka2bq_loadtest.errors import LoadtestError
from kafka2bq_loadtest.producer import produce
from kafka2bq_loadtest.service import ServiceProcess

# Slow until 200 rows have landed, then steady, and from 800 on living off what it has read ahead.
CPU_SECONDS = [0, 5, 8, 9, 10, 11, 12, 13, 14, 14, 14]
TRIAL = Trial([Mark(100 * step, 2 * step, cpu) for step, cpu in enumerate(CPU_SECONDS)], peak_rss=90)
COMMIT = Commit("abc1234", {})


def setup_of(stack, records):
    name = f"bench-{uuid.uuid4().hex[:8]}"
    produce(stack, name, records, count=200, partitions=1)
    return BenchSetup(stack, Topics([name], records.schema, 1, 200, 460, 200, 200))


def result_of(workload, against=None, commit=None, **speeds):
    scores = {
        name: [Score(each, each, 2**30, 3, False) for each in trials] for name, trials in speeds.items()
    }
    contenders = [each for name in CONTENDERS if name in speeds for each in CONTENDERS[name].beside(commit)]
    return Result(
        workload, against, 3, 4_000_000, 300, 460, 500, standings(contenders, scores, WindowCase.figures)
    )


def test_warm_up_and_read_ahead_stay_out_of_the_score():
    score = Score.of(TRIAL, TRIAL.window(read_ahead=200, warm_up_seconds=0))

    assert (score.records_per_cpu_second, score.records_per_second) == pytest.approx((100, 50))
    assert not score.is_whole_trial


def test_exactly_once_is_timed_once_each_partition_can_have_its_stream():
    names = "exactly_once", "storage_write", "java_storage_write"

    assert [CONTENDERS[name].warm_up_on(320) for name in names] == [10, 0, 20]


def test_the_warm_up_counts_from_the_first_row():
    assert [mark.rows for mark in TRIAL.window(read_ahead=0, warm_up_seconds=10)] == [600, 700, 800, 900]


def test_a_trial_without_a_window_is_scored_whole_and_says_so():
    score = Score.of(TRIAL, TRIAL.window(read_ahead=2000, warm_up_seconds=0))

    assert score.records_per_cpu_second == pytest.approx(1000 / 14)
    assert score.is_whole_trial


def test_each_mode_is_set_against_java_on_the_same_api():
    ours = result_of("beacons", exactly_once=[90, 400, 80], insert_all=[60], java_storage_write=[30])

    assert ours.contenders["exactly_once"].records_per_cpu_second == Spread(90, 80, 400)
    assert ours.contenders["exactly_once"].against_java == 3
    assert ours.contenders["insert_all"].against_java is None


def test_workloads_are_compared_where_the_contender_ran_on_both():
    plain = result_of("beacons", insert_all=[100])
    secure = result_of("tls", against="beacons", insert_all=[80], storage_write=[90])

    [compared] = comparisons([plain, secure])

    assert (compared.contender, compared.records_per_cpu_second) == ("insert_all", 0.8)


def test_each_mode_is_followed_by_its_twin_and_a_peer_has_none():
    contenders = WORKLOADS["flat"][0].contenders(["insert_all", "obvious"], COMMIT)

    assert [each.name for each in contenders] == ["insert_all", "insert_all@abc1234", "obvious"]


def test_a_mode_is_divided_by_its_twin():
    result = result_of("beacons", commit=COMMIT, **{"insert_all": [90], "insert_all@abc1234": [40]})

    assert result.contenders["insert_all"].against_twin[Figure.RECORDS_PER_CPU_SECOND] == 2.25
    assert "insert_all vs abc1234 2.25x 2.25x 1.00x" in " ".join(result_table(result).split())


def test_a_twin_runs_the_code_of_its_commit(stack, tmp_path):
    (tmp_path / "kafka2bq.py").write_text("raise SystemExit('This is the older version.')")
    _, twin = CONTENDERS["insert_all"].beside(Commit("abc1234", commits.environment(tmp_path)))

    with pytest.raises(LoadtestError, match="This is the older version"):
        setup_of(stack, beacons()).trial(twin, records=200)


def test_live_traffic_is_scored_between_two_marks():
    score = Score.between(Mark(1000, 10, 2), Mark(301_000, 40, 5), peak_rss=90)

    assert (score.cpu_seconds_per_record, score.records_per_second, score.core_share) == (1e-5, 10_000, 0.1)


@pytest.mark.parametrize("records", [280_000, 320_000])
def test_a_producer_that_strays_from_its_rate_fails_the_trial(records):
    require_rate(10_000, 299_000, seconds=30)

    with pytest.raises(LoadtestError, match="records a second, not 10,000"):
        require_rate(10_000, records, seconds=30)


def test_json_keeps_the_released_names_for_trials():
    [workload] = as_document([result_of("beacons", insert_all=[100])])["workloads"]

    assert [trial["is_whole_lap"] for trial in workload["contenders"]["insert_all"]["laps"]] == [False]


def test_the_widest_table_fits_110_columns():
    speeds = {each.name: [1, 2e7, 9e7] for each in WORKLOADS["beacons"][0].contenders(against=COMMIT)}

    table = result_table(result_of("beacons-300", commit=COMMIT, **speeds))

    assert max(map(len, table.splitlines())) <= 110


def test_peers_stay_out_of_the_workloads_that_they_cannot_run():
    [tls] = WORKLOADS["tls"]

    assert [each.name for each in tls.contenders(only=["obvious", "fastavro"])] == ["fastavro"]


def test_the_producer_and_its_twin_run_one_workload_and_nobody_else_does():
    runners = {
        name: [each.name for each in workloads[0].contenders(CONTENDERS, COMMIT)]
        for name, workloads in WORKLOADS.items()
    }

    assert runners.pop("produce") == ["producer", "producer@abc1234"]
    assert not any("producer" in names for names in runners.values())


def test_a_trial_covers_the_tail_of_the_topic(stack):
    trial = setup_of(stack, beacons()).trial(CONTENDERS["floor"], records=50)

    assert trial.marks[-1].rows == 50


def test_rows_that_were_accepted_but_are_not_in_the_table_fail_the_trial(stack):
    stack.bigquery.configure(keep="nothing")

    with pytest.raises(LoadtestError, match=r"obvious landed .* distinct rows for 200 records"):
        setup_of(stack, beacons()).trial(BASELINE, records=200)


@pytest.mark.parametrize("records", [beacons, flat])
def test_the_baseline_writes_the_same_rows_as_the_service(stack, records):
    setup = setup_of(stack, records())

    def rows_written_by(contender):
        name = f"{contender.name}_{uuid.uuid4().hex[:8]}"
        config = stack.config(*setup.topics.names, bigquery={"table": name})
        with setup.tables(name) as [table], ServiceProcess(config, command=contender.command()) as process:
            process.wait_until(lambda: stack.bigquery.stats(table).rows == 200, "every row")
            return stack.bigquery.query(f"SELECT * FROM {table} ORDER BY _kafka.offset")

    assert rows_written_by(BASELINE) == rows_written_by(CONTENDERS["insert_all"])
