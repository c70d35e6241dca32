"""A broker that enforces ACLs on the service, and on none of a test's own clients."""

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from kafka2bq_loadtest.stack import ApacheKafka
from kafka2bq_loadtest.stack.lifecycle import HOST, free_port, wait_until

READ, DESCRIBE = AclOperation.READ, AclOperation.DESCRIBE

_USER, _PASSWORD = "sink", "hunter2"


class KafkaWithAcls(ApacheKafka):
    def __init__(self):
        port, controller, sasl = free_port(), f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
        login = (
            f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{_USER}="{_PASSWORD}";'
        )
        properties = {
            "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{controller},SASL://{sasl}",
            "controller.quorum.voters": f"1@{controller}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl.plain.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        super().__init__(properties, port)
        self.service_settings = {
            "bootstrap_servers": sasl,
            "properties": {
                "security.protocol": "SASL_PLAINTEXT",
                "sasl.mechanism": "PLAIN",
                "sasl.username": _USER,
                "sasl.password": _PASSWORD,
            },
        }

    def allow_group(self, group):
        self._allow(ResourceType.GROUP, group, [READ])

    def allow_only(self, topic, *operations):
        """Whatever else the service could do with the topic is revoked."""
        self._allow(ResourceType.TOPIC, topic, operations)

    def _allow(self, kind, name, operations):
        def rule(shape, operation):
            pattern, principal = ResourcePatternType.LITERAL, f"User:{_USER}"
            return shape(kind, name, pattern, principal, "*", operation, AclPermissionType.ALLOW)

        def allowed():
            rules = self.admin.describe_acls(rule(AclBindingFilter, AclOperation.ANY)).result()
            return {each.operation for each in rules}

        for operation in operations:
            [creation] = self.admin.create_acls([rule(AclBinding, operation)]).values()
            creation.result()
        for operation in allowed() - set(operations):
            [deletion] = self.admin.delete_acls([rule(AclBindingFilter, operation)]).values()
            deletion.result()
        wait_until(lambda: allowed() == set(operations), "the broker to apply the ACLs")
