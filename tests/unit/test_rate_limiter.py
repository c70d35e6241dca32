from types import SimpleNamespace

from kafka2bq.runtime import RateLimiter, rate_limiter


def test_bytes_are_paid_for_in_time_and_an_idle_spell_earns_little(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(rate_limiter, "time", SimpleNamespace(monotonic=lambda: clock.now))
    limited, unlimited = RateLimiter(100), RateLimiter(None)

    for each in limited, unlimited:
        each.spend(300)
    clock.now += 2.8
    assert (limited.is_free, unlimited.is_free) == (False, True)
    clock.now += 0.2
    assert limited.is_free
