"""Web analytics events of about 460 bytes in Avro."""

import itertools
import time
from collections.abc import Iterator
from functools import partial
from random import Random
from typing import Any

from kafka2bq_loadtest.records.beacon_writers import BEACON_SCHEMAS, SERIAL_DIGITS, beacon_writer
from kafka2bq_loadtest.records.scalars import random_uuid
from kafka2bq_loadtest.records.source import POOL_SIZE, Format, Recipe, Record, pooled, seeds

BEACON_SCHEMA = BEACON_SCHEMAS[Format.AVRO]

_DEVICES = [
    (
        "Windows",
        1920,
        1080,
        False,
        "(Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/{}.0 Safari/537.36",
    ),
    ("macOS", 1512, 982, False, "(Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Safari/605.1.{}"),
    ("Linux", 2560, 1440, False, "(X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0"),
    ("iOS", 393, 852, True, "(iPhone; CPU iPhone OS 18_1 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E{}"),
    ("Android", 412, 915, True, "(Linux; Android 15; Pixel 9) AppleWebKit/537.36 Chrome/{}.0 Mobile"),
]
_PLACES = [
    ("US", "en-US", "USD", 39.8, -98.6),
    ("GB", "en-GB", "GBP", 52.9, -1.5),
    ("DE", "de-DE", "EUR", 51.2, 10.4),
    ("BR", "pt-BR", "BRL", -14.2, -51.9),
    ("IN", "hi-IN", "INR", 21.1, 78.9),
    ("JP", "ja-JP", "JPY", 36.2, 138.3),
]
_PRODUCTS = [
    ("shoes/trail-runner", "Trail running shoes"),
    ("kitchen/espresso-machine", "Machine à café expresso"),
    ("screens/monitor-27", '27" 4K monitor'),
    ("audio/headphones", "Kabellose Kopfhörer"),
    ("outdoor/tent-2p", "Two-person tent & footprint"),
    ("books/notebook-a5", "方眼ノート A5"),
    ("home/desk-lamp", "Adjustable desk lamp"),
]
_REFERRERS = [
    None,
    "https://search.example/?q=deals",
    "https://news.example/today",
    "https://shop.example/cart",
]
_EXPERIMENTS = ["checkout", "search-rank", "hero", "one-tap", "free-ship", "dark-mode", "upsell"]
_CAMPAIGNS = ["spring-clearance", "back-to-school-week", "members-early-access", "weekend-deals"]
_CHANNELS = ["organic", "email", "social", "direct", "affiliate"]


class Beacons:
    """Bodies are encoded once and reused. Each record gets an event id of its own and the current time.

    A seed gives the same beacons in every format.
    """

    def __init__(self, seed: int | None = None, format: Format = Format.AVRO) -> None:
        self.format = format
        self.schema = BEACON_SCHEMAS[format].read_text() if format in BEACON_SCHEMAS else ""
        self._seed = seed
        self._writer = beacon_writer(format, self.schema)
        keys, halves = itertools.tee(self._new_templates(Random(seed)))
        self._keys, self._halves = pooled(key for key, _ in keys), pooled(each for _, each in halves)
        self._serials = itertools.count()

    def take(self, count: int) -> list[Record]:
        records: list[Record] = []
        while (wanted := min(count - len(records), POOL_SIZE)) > 0:
            # No template comes up twice within a pool's length, so one serial keeps all their ids apart.
            serial = b"%0*x" % (SERIAL_DIGITS, next(self._serials))
            stamp = self._writer.stamp(serial, time.time_ns() // 1_000_000)
            keys, halves = itertools.islice(self._keys, wanted), itertools.islice(self._halves, wanted)
            records += zip(keys, map(stamp.join, halves), strict=True)
        return records

    def divide(self, parts: int) -> list[Recipe]:
        return [partial(Beacons, seed, self.format) for seed in seeds(self._seed, parts)]

    def _new_templates(self, random: Random) -> Iterator[tuple[bytes, tuple[bytes, bytes]]]:
        """A key, and the parts of a value that go before and after its stamp."""
        while True:
            body = _body(random)
            yield body["visitor_id"].encode(), self._writer.head_and_tail(str(random_uuid(random)), body)


def _body(random: Random) -> dict[str, Any]:
    system, width, height, mobile, browser = random.choice(_DEVICES)
    country, locale, currency, latitude, longitude = random.choice(_PLACES)
    path, title = random.choice(_PRODUCTS)
    campaign = random.choice(_CAMPAIGNS)
    geo = {"country": country, "lat": random.gauss(latitude, 2), "lon": random.gauss(longitude, 2)}
    return {
        "event_type": random.choices(["VIEW", "CLICK", "PAY"], weights=[75, 22, 3])[0],
        "visitor_id": str(random_uuid(random)),
        "account_id": random.randrange(10**9, 10**12) if random.random() < 0.6 else None,
        "session_id": str(random_uuid(random)),
        "page": {
            "url": f"https://shop.example/{path}?sku={random.randrange(10**6)}&utm_campaign={campaign}",
            "referrer": random.choice(_REFERRERS),
            "title": title,
            "load_ms": int(random.lognormvariate(6.5, 0.6)),
        },
        "device": {
            "ua": "Mozilla/5.0 " + browser.format(random.randint(120, 148)),
            "os": system,
            "w": width,
            "h": height,
            "mobile": mobile,
        },
        "geo": geo if random.random() < 0.9 else None,
        "experiments": [
            f"{name}:{random.choice('ab')}" for name in random.sample(_EXPERIMENTS, random.randint(1, 5))
        ],
        "attrs": {
            "locale": locale,
            "currency": currency,
            "channel": random.choice(_CHANNELS),
            "cart": str(random.randrange(8)),
            "build": f"4.{random.randrange(30)}.{random.randrange(10)}",
        },
    }
