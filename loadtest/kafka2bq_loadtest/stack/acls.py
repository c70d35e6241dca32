"""Kafka's ACLs, on a broker that has an authorizer."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from kafka2bq_loadtest.stack.cluster import Cluster
from kafka2bq_loadtest.stack.lifecycle import wait_until

# With these properties, a broker allows everything on a resource until that has an ACL.
AUTHORIZER = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}

_TIMEOUT = 30


@contextmanager
def read_denied(kafka: Cluster, topic: str) -> Iterator[None]:
    """Nobody may Read the topic, and everybody may still Describe it and Write to it."""
    on_topic = ResourceType.TOPIC, topic, ResourcePatternType.LITERAL, "User:*", "*"
    allow = AclBinding(*on_topic, AclOperation.ALL, AclPermissionType.ALLOW)
    deny = AclBinding(*on_topic, AclOperation.READ, AclPermissionType.DENY)
    both = AclBindingFilter(*on_topic, AclOperation.ANY, AclPermissionType.ANY)

    def in_force() -> int:
        """The controller answers a change before the broker has applied it."""
        return len(kafka.admin.describe_acls(both, request_timeout=_TIMEOUT).result())

    for answer in kafka.admin.create_acls([allow, deny], request_timeout=_TIMEOUT).values():
        answer.result()
    try:
        wait_until(lambda: in_force() == 2, f"the ACLs of {topic}")
        yield
    finally:
        kafka.admin.delete_acls([both], request_timeout=_TIMEOUT)[both].result()
        wait_until(lambda: not in_force(), f"the ACLs of {topic} to be deleted")
