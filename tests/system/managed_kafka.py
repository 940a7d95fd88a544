"""Kafka as the managed services run it: three brokers, SCRAM over TLS, and the classic group protocol."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka.admin import AdminClient, ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from infra.kafka.broker import Broker, free_port

USER, PASSWORD = "toolwitness", "made-up-password"


class ManagedKafka:
    def __init__(self, folder):
        folder.mkdir()
        key, certificate, both = (folder / name for name in ("key.pem", "certificate.pem", "both.pem"))
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=kafka"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        both.write_bytes(key.read_bytes() + certificate.read_bytes())
        ports = [[free_port() for _ in range(3)] for _ in range(3)]
        self.brokers = []
        for number, (inner, outer, controller) in enumerate(ports):
            listeners = f"PLAINTEXT://127.0.0.1:{inner},SASL_SSL://127.0.0.1:{outer}"
            settings = {
                "node.id": number,
                "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
                "advertised.listeners": listeners,
                "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{each[2]}" for n, each in enumerate(ports)),
                "sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                    "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                ),
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": both,
                "group.coordinator.rebalance.protocols": "classic",
                "offsets.topic.replication.factor": 3,
            }
            self.brokers.append(Broker(folder / str(number), inner, settings))
            self.brokers[-1].cluster = self.brokers[0].cluster
        self.address = ",".join(f"127.0.0.1:{outer}" for _, outer, _ in ports)
        self.options = {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(certificate),
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": USER,
            "sasl.password": PASSWORD,
        }

    def __enter__(self):
        try:
            with ThreadPoolExecutor() as threads:  # none is up until two have met
                list(threads.map(Broker.start, self.brokers))
            account = UserScramCredentialUpsertion(
                USER, ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), PASSWORD.encode()
            )
            admin = AdminClient({"bootstrap.servers": self.brokers[0].address})
            admin.alter_user_scram_credentials([account])[USER].result()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for broker in self.brokers:
            broker.kill()
