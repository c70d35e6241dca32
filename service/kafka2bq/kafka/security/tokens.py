"""Where the tokens for OAUTHBEARER come from."""

import asyncio
import base64
import os
import time
from typing import NamedTuple, Protocol

import aiohttp
import orjson
from pydantic import SecretStr

from kafka2bq.config import ClientProperties, reveal
from kafka2bq.credentials import GoogleCredentials
from kafka2bq.kafka.protocol.errors import LoginError
from kafka2bq.model import BlockedError, TransientError

_TIMEOUT = aiohttp.ClientTimeout(total=8)
_ASSUMED_LIFETIME_SECONDS = 300
_PRINCIPAL_VARIABLE = "GOOGLE_MANAGED_KAFKA_AUTH_PRINCIPAL"


class Token(NamedTuple):
    value: SecretStr
    expiry: float  # in seconds since 1970


class Tokens(Protocol):
    async def get(self) -> Token:
        """Raises TransientError."""

    def refused(self) -> None:
        """A broker does not take the latest token, whatever its expiry says."""


class EndpointTokens:
    """OAuth's client credentials grant. A token is replaced halfway through its life."""

    def __init__(self, properties: ClientProperties) -> None:
        self._properties = properties
        self._url = str(properties.sasl_oauthbearer_token_endpoint_url)
        self._token: Token | None = None
        self._replace_at = 0.0
        self._turn = asyncio.Lock()

    async def get(self) -> Token:
        async with self._turn:
            if not self._token or time.time() >= self._replace_at:
                try:
                    self._token = await self._fetch()
                except TransientError:
                    if not self._token or time.time() >= self._token.expiry:
                        raise
                self._replace_at = (time.time() + self._token.expiry) / 2
            return self._token

    def refused(self) -> None:
        self._token = None

    async def _fetch(self) -> Token:
        asked_at = time.time()
        status, body = await self._post()
        if status in (408, 429) or status >= 500:
            raise TransientError("kafka_login", f"The token endpoint {self._url} answered {status}.")
        if status in (400, 401, 403):
            raise LoginError(
                "kafka_login",
                f"The token endpoint {self._url} refuses the client id, secret or scope ({status}). Check "
                "sasl.oauthbearer.client.id, .client.secret and .scope, or sasl.jaas.config.",
            )
        try:
            grant = orjson.loads(body)
            value, lifetime = grant["access_token"], grant.get("expires_in") or _ASSUMED_LIFETIME_SECONDS
            return Token(SecretStr(value), asked_at + float(lifetime))
        except (ValueError, KeyError, TypeError):
            raise LoginError(
                "kafka_login",
                f"{self._url} answered {status} and no token. Check sasl.oauthbearer.token.endpoint.url.",
            ) from None

    async def _post(self) -> tuple[int, bytes]:
        properties = self._properties
        client = (
            f"{properties.sasl_oauthbearer_client_id}:{reveal(properties.sasl_oauthbearer_client_secret)}"
        )
        headers = {"Authorization": f"Basic {base64.b64encode(client.encode()).decode()}"}
        form = {"grant_type": "client_credentials"}
        if properties.sasl_oauthbearer_scope:
            form["scope"] = properties.sasl_oauthbearer_scope
        try:
            async with aiohttp.request(
                "POST", self._url, data=form, headers=headers, timeout=_TIMEOUT, allow_redirects=False
            ) as response:
                return response.status, await response.read()
        except aiohttp.ClientConnectorCertificateError:
            raise LoginError(
                "kafka_login",
                f"The certificate of {self._url} is not trusted. Name its authority in SSL_CERT_FILE.",
            ) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            message = f"Cannot reach the token endpoint {self._url} ({type(error).__name__})."
            raise TransientError("kafka_login", message) from None


class GoogleTokens:
    """Google's managed Kafka takes an access token in the shape of a JWT, in place of the signature."""

    def __init__(self) -> None:
        self._credentials = GoogleCredentials()
        self._access_token = ""

    async def get(self) -> Token:
        try:
            self._access_token = await self._credentials.token()
        except BlockedError as error:
            raise LoginError(error.reason, str(error)) from None
        if not (principal := os.environ.get(_PRINCIPAL_VARIABLE) or self._credentials.email):
            message = f"These Google credentials name no account. Set {_PRINCIPAL_VARIABLE} to its email."
            raise LoginError("credentials", message)
        now = time.time()
        expiry = self._credentials.expiry or now + _ASSUMED_LIFETIME_SECONDS
        header = {"typ": "JWT", "alg": "GOOG_OAUTH2_TOKEN"}
        claims = {"iss": "Google", "sub": principal, "scope": "kafka", "iat": int(now), "exp": int(expiry)}
        parts = orjson.dumps(header), orjson.dumps(claims), self._access_token.encode()
        value = b".".join(base64.urlsafe_b64encode(part).rstrip(b"=") for part in parts)
        return Token(SecretStr(value.decode()), expiry)

    def refused(self) -> None:
        self._credentials.refused(self._access_token)
