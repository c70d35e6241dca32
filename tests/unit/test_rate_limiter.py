from kafka2bq.runtime import RateLimiter


def test_bytes_are_paid_for_in_time_and_an_idle_spell_earns_little():
    limited, unlimited = RateLimiter(100), RateLimiter(None)

    for each in limited, unlimited:
        each.spend(300, now=1000)

    assert limited.delay(now=1002.8) > 0
    assert unlimited.delay(now=1000) == limited.delay(now=1003) == 0
