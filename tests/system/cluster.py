"""toolwitness at scale as real processes: `serve`, workers and a store, around a broker that is given."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from copy import copy
from types import SimpleNamespace
from uuid import uuid4

import urllib3
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

from infra.kafka.broker import free_port
from tests.store.listener import Listener
from toolwitness.settings.projects import store_of
from toolwitness.store.engine.clients import connect
from toolwitness.store.writes.audit_store import ClickHouseAuditStore

PATIENCE = 300  # seconds; only a failure takes this long
PARTITIONS = 8
TOOLWITNESS = (sys.executable, "-m", "toolwitness")


def toolwitness(*arguments, cwd):
    return subprocess.run([*TOOLWITNESS, *arguments], cwd=cwd, capture_output=True, text=True, timeout=PATIENCE)


class Service:
    """A `serve` or a `worker`."""

    def __init__(self, name, command, folder):
        self.name, self.log, self.ended = name, folder / f"{name}.log", False
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [*command, f"--port={port}", f"--kafka-option=client.id={name}"]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def request(self, method, path, body=None, token=None):
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        return urllib3.request(method, self.url + path, body=body, headers=headers, retries=False, timeout=PATIENCE)

    def ready(self):
        with suppress(urllib3.exceptions.HTTPError):
            return self.request("GET", "/readyz").status == 200
        return False

    def metric(self, name):
        families = text_string_to_metric_families(self.request("GET", "/metrics").data.decode())
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def store_errors(self):
        return self.metric("toolwitness_store_errors_total")

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def terminate(self):
        self.ended = True
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log.read_text()

    def kill(self):
        self.ended = True
        self.process.kill()
        self.process.wait()


class Cluster:
    def __init__(self, broker, folder, *, call_timeout):
        self.broker, self.folder, self.call_timeout = broker, folder, call_timeout
        self.group = f"test-{uuid4().hex}"
        self.topic, self.findings_topic = f"{self.group}.events", f"{self.group}.findings"
        self.store = Listener(folder / "clickhouse")
        self.client = {"bootstrap.servers": broker.address, "log_level": 2, "reconnect.backoff.max.ms": 500}
        self.client |= getattr(broker, "options", {})
        self.whole, self.token = self, None  # see `project`
        self._admin = AdminClient(self.client)
        self._services = []
        self._kafka = [f"--kafka={broker.address}", f"--topic={self.topic}"]
        self._outputs = [f"--store={self.store.url}", f"--findings-topic={self.findings_topic}"]

    def __enter__(self):
        with ExitStack() as self._cleanup:
            self._cleanup.enter_context(self.store)
            init = toolwitness("init", *self._kafka, *self._outputs, f"--partitions={PARTITIONS}", cwd=self.folder)
            assert init.returncode == 0, init.stderr
            self.database = self._cleanup.enter_context(closing(connect(self.store.url, create=False)))
            self.serve = self.add_serve()
            topics = self._admin.list_topics(timeout=PATIENCE).topics
            self._sizes = {name: len(topic.partitions) for name, topic in topics.items()}
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()
        for service in self._services:  # pytest shows it if the test failed
            print(f"--- {service.name}\n{service.log.read_text()[-3000:]}", file=sys.stderr)

    def project(self, name, token):
        """The same cluster, as one of the projects in the settings has it."""
        own = copy(self)
        own.group, own.token = f"{self.group}.project.{name}", token
        own.topic, own.findings_topic = f"{self.topic}.{name}", f"{self.findings_topic}.{name}"
        own.store = SimpleNamespace(url=store_of(self.store.url, name))
        own.database = self._cleanup.enter_context(closing(connect(own.store.url, create=False)))
        return own

    def add_serve(self, *flags):
        serve = self._launch(f"serve-{len(self._services)}", [*TOOLWITNESS, "serve", "--no-sign-in", *flags])
        self.until(serve.ready, "serve to be ready")
        return serve

    def start_worker(self, *flags, poll_interval=300, launcher=TOOLWITNESS):
        command = [*launcher, "worker", *self._outputs, f"--group={self.group}", f"--call-timeout={self.call_timeout}"]
        command += [f"--kafka-option=max.poll.interval.ms={poll_interval * 1000}", *flags]
        return self._launch(f"worker-{len(self._services)}", command)

    def add_worker(self, *flags, **options):
        """Returns once it owns partitions."""
        worker = self.start_worker(*flags, **options)
        self.until(lambda: worker.ready() and self.owners().get(worker.name), f"{worker.name} to get partitions")
        return worker

    def until(self, condition, what):
        """Ends early if a process dies unasked."""
        give_up = time.monotonic() + PATIENCE
        while True:
            for service in self._services:
                assert service.ended or service.process.poll() is None, f"{service.name} died"
            if outcome := condition():
                return outcome
            assert time.monotonic() < give_up, f"Gave up waiting for {what}"
            time.sleep(0.1)

    def until_shared_by(self, *workers):
        def shared():
            owners = {name: count for name, count in self.owners().items() if count}
            return owners.keys() == {worker.name for worker in workers} and sum(owners.values()) == PARTITIONS

        self.until(shared, f"the partitions to belong to {[worker.name for worker in workers]}")

    def until_drained(self):
        self.until(lambda: not self.lag(), "every offset to be committed")

    def until_settled(self):
        """Drained, and every wait is over."""
        log = ClickHouseAuditStore(self.database)
        self.until(
            lambda: not (self.lag() or list(log.unfinished()) or log.misfiled() or self.lag()), "the last waits to end"
        )

    @contextmanager
    def store_down(self):
        self.store.stop()
        yield
        self.store.start()

    @contextmanager
    def store_frozen(self):
        os.kill(self.store.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.store.pid, signal.SIGCONT)

    def reconnect(self):
        """After a broker's restart, the old client may never find the group's coordinator again, or even abort."""
        self._admin = AdminClient(self.client)

    def owners(self):
        """How many partitions each member of the group has."""
        members = self._ask("describe_consumer_groups", [self.group])[0].members
        return {member.client_id: len(member.assignment.topic_partitions) for member in members}

    def committed(self):
        [answer] = self._ask("list_consumer_group_offsets", [ConsumerGroupTopicPartitions(self.group)])
        return sum(max(0, place.offset) for place in answer.topic_partitions)

    def lag(self):
        committed = self.committed()  # first, since forwarding moves the ends before it commits
        return self._length(self.topic) - committed

    def stored(self):
        [(count,)] = self.database.rows("SELECT count() FROM events")
        return count

    def published(self):
        """Every message of the findings topic, as key and value; those of one key are in order."""
        length, messages = self._length(self.findings_topic), []
        with closing(Consumer(self.client | {"group.id": f"{self.group}-reader"})) as consumer:
            consumer.assign(self._partitions(self.findings_topic))

            def read_all():
                messages.extend(each for each in consumer.consume(100_000, 0.5) if not each.error())
                return len(messages) >= length

            self.until(read_all, "the findings topic to be read")
        return [(message.key().decode(), message.value()) for message in messages]

    def _partitions(self, topic):
        return [TopicPartition(topic, number, 0) for number in range(self._sizes[topic])]

    def _length(self, topic):
        ends = self._ask("list_offsets", {place: OffsetSpec.latest() for place in self._partitions(topic)})
        return sum(end.offset for end in ends)

    def _ask(self, question, subjects):
        def answers():
            try:
                return [each.result() for each in getattr(self._admin, question)(subjects, request_timeout=3).values()]
            except KafkaException:
                self.reconnect()

        return self.until(answers, f"the broker to answer {question}")

    def _launch(self, name, command):
        service = Service(name, [*command, *self._kafka], self.folder)
        self._services.append(service)
        self._cleanup.callback(service.kill)
        return service
