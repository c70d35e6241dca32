import ssl

import aiohttp
import pytest
from aiohttp.test_utils import RawTestServer

from kafka2bq.config import RegistryConfig
from kafka2bq.model import TransientError
from kafka2bq.registry import RegistryClient
from tests.unit.support import Script


async def test_google_token_is_sent_and_replaced_once_refused(google, broker):
    tls, script = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Script()
    tls.load_cert_chain(*broker.identity)
    script.will_answer((401, {}), (200, {"schema": '{"type": "record", "name": "A", "fields": []}'}))
    server = RawTestServer(script.answer, host="127.0.0.1")
    await server.start_server(ssl=tls)
    trust = {"ca_file": broker.identity.cert_file}
    async with server, aiohttp.ClientSession() as http:
        client = RegistryClient(RegistryConfig(url=str(server.make_url("")), auth="google", tls=trust), http)
        with pytest.raises(TransientError, match="Let this Google account read"):
            await client.fetch(1)
        google.token = "newer"
        assert (await client.fetch(1)).name == "A"
    assert [seen.headers["Authorization"] for seen in script.requests] == ["Bearer hunter2", "Bearer newer"]
