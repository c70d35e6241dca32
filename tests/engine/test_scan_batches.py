"""What the fetcher learns from the headers of an answer's batches."""

from random import Random

import pytest

from kafka2bq.engine import batches, scan_batches
from tests.engine.batches import HEADER_SIZE, batch, numbered

LOG = [batch(numbered([5, 6]), epoch=2), batch(numbered([7]), "zstd", epoch=3, last_offset=9)]
LAST = batch(numbered([10]), epoch=4)


@pytest.fixture(params=["native", "python"])
def scan(request):
    if request.param == "python":
        return batches.scan_batches
    request.getfixturevalue("native")
    return scan_batches


def test_gives_the_next_offset_and_the_first_and_last_epochs(scan):
    assert scan(LOG[0]) == (7, 2, 2)
    assert scan(b"".join([*LOG, LAST])) == (11, 2, 4)


def test_batch_that_is_cut_off_does_not_count(scan):
    for size in range(len(LAST)):
        assert scan(b"".join([*LOG, LAST[:size]])) == (10, 2, 3)
        assert scan(LAST[:size]) == (-1, -1, -1)


def test_native_and_python_agree_on_damaged_headers(native):
    assert scan_batches is not batches.scan_batches
    random, found = Random(1), set()
    for _ in range(3000):
        log = [bytearray(each) for each in (*LOG, LAST)]
        for _ in range(random.randint(1, 3)):
            at = random.randrange(HEADER_SIZE // 2)
            damage = random.choice([b"\0", b"\1", b"\x80", b"\xff" * 4, b"\x7f" + b"\xff" * 7, b"\0\0\0\x30"])
            random.choice(log)[at : at + len(damage)] = damage
        data = b"".join(log)

        assert scan_batches(data) == batches.scan_batches(data), data
        found.add(scan_batches(data))

    assert len(found) > 100
