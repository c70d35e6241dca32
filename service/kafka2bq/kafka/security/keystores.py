"""Certificates and keys, from PEM or PKCS12, as the PEM that OpenSSL takes."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
    pkcs12,
)
from pydantic import SecretStr

from kafka2bq.config import ClientProperties, reveal
from kafka2bq.model import ConfigError

_JAVA_MAGIC = (b"\xfe\xed\xfe\xed", b"\xce\xce\xce\xce")
_PEM_BLOCK = re.compile(rb"(-----BEGIN [A-Z0-9 ]+-----)(.*?)(-----END [A-Z0-9 ]+-----)", re.DOTALL)


class Identity(NamedTuple):
    chain: str
    key: SecretStr


class _Contents(NamedTuple):
    certificates: list[x509.Certificate]
    key: PrivateKeyTypes | None


def trusted_certificates(properties: ClientProperties) -> str | None:
    """None where the system's are to be trusted."""
    if not (source := properties.ssl_truststore_certificates or properties.ssl_truststore_location):
        return None
    if not (certificates := _open(source, "ssl.truststore", properties.ssl_truststore_password).certificates):
        raise ConfigError(f"{_name(source, 'ssl.truststore')} holds no certificate.")
    return _as_pem(certificates)


def client_identity(properties: ClientProperties) -> Identity | None:
    store = properties.ssl_keystore_location
    chain_source = properties.ssl_keystore_certificate_chain or properties.ssl_certificate_location or store
    key_source = properties.ssl_keystore_key or properties.ssl_key_location or store
    sources = dict.fromkeys(filter(None, [chain_source, key_source]))
    if not sources:
        return None
    passwords = properties.ssl_keystore_password, properties.ssl_key_password
    contents = [_open(source, "ssl.keystore", *passwords) for source in sources]
    chain, key = contents[0].certificates, contents[-1].key
    if not (chain and key):
        raise ConfigError(
            f"The client's {'private key' if chain else 'certificate'} is missing. Put both in "
            "ssl.keystore.location, or set ssl.certificate.location and ssl.key.location."
        )
    if chain[0].public_key() != key.public_key():
        raise ConfigError("The client's private key does not belong to the first certificate of its chain.")
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return Identity(_as_pem(chain), SecretStr(pem.decode()))


def _open(source: Path | SecretStr, store: str, *passwords: SecretStr | None) -> _Contents:
    data = _read(source, store) if isinstance(source, Path) else reveal(source).encode()
    load = _load_pem if b"-----BEGIN" in data else _load_pkcs12
    for password in [*(reveal(each).encode() for each in passwords if each), None]:
        try:
            return load(data, password)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            continue
    also = " or ssl.key.password" if len(passwords) > 1 else ""
    raise ConfigError(
        f"Cannot open {_name(source, store)}: {store}.password{also} is wrong, "
        "or it is neither PEM nor PKCS12."
    )


def _read(path: Path, store: str) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        # A key that was pasted in place of its file's name must not be shown.
        shown = "the PEM text given as a location" if "-----BEGIN" in str(path) else path
        raise ConfigError(f"{store}: cannot read {shown}: {error.strerror}.") from None
    if data.startswith(_JAVA_MAGIC):
        old, new = shlex.quote(str(path)), shlex.quote(str(path.with_name(f"{path.stem}-converted.p12")))
        raise ConfigError(
            f"{path} is a JKS file, which only Java reads. Convert it, and set {store}.location to that: "
            f"keytool -importkeystore -srckeystore {old} -destkeystore {new} -deststoretype PKCS12"
        )
    return data


def _load_pem(data: bytes, password: bytes | None) -> _Contents:
    certificates, key = [], None
    for begin, body, end in _PEM_BLOCK.findall(data):
        # Continuation lines leave a block on one line. The headers of an old encrypted key need theirs.
        lines = [body.strip()] if b"Proc-Type" in body else body.split()
        block = b"\n".join([begin, *lines, end])
        if b"PRIVATE KEY" in begin:
            key = load_pem_private_key(block, password)
        elif b"BEGIN CERTIFICATE-" in begin:
            certificates.append(x509.load_pem_x509_certificate(block))
    return _Contents(certificates, key)


def _load_pkcs12(data: bytes, password: bytes | None) -> _Contents:
    key, own, others = pkcs12.load_key_and_certificates(data, password)
    return _Contents([own, *others] if own else others, key)


def _as_pem(certificates: list[x509.Certificate]) -> str:
    return "".join(each.public_bytes(Encoding.PEM).decode() for each in certificates)


def _name(source: Path | SecretStr, store: str) -> str:
    return str(source) if isinstance(source, Path) else f"the inline {store}"
