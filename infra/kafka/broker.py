#!/usr/bin/env python3
"""One Apache Kafka broker on loopback, in KRaft mode, for tests and trials. It needs Java 17 or newer, and Maven.

Maven fetches the jars into .cache/ once. Ctrl-C stops the broker; it comes back with the same data.
"""

import argparse
import base64
import functools
import hashlib
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

HERE = Path(__file__).resolve().parent
CACHE = HERE.parents[1] / ".cache"
VERSIONS = ("4.4.0", "4.3.1")  # the first that Maven can resolve
PATIENCE = 180  # seconds

_JAVA = ("java", "-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=INFO")


class BrokerUnavailable(Exception):
    """Java or Maven cannot provide Kafka on this machine."""


@functools.cache
def resolve() -> str:
    """The broker's class path."""
    _require_java()
    pom = HERE / "pom.xml"
    recipe = hashlib.sha256(pom.read_bytes() + repr(VERSIONS).encode()).hexdigest()[:12]
    listing = CACHE / f"kafka-{recipe}.classpath"
    if not (listing.exists() and all(Path(jar).exists() for jar in listing.read_text().split(os.pathsep))):
        _fetch(pom, listing)
    return listing.read_text()


def _require_java() -> None:
    if not shutil.which("java"):
        raise BrokerUnavailable("There is no java on PATH: install Java 17 or newer.")
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True).stderr
    if not (version := re.search(r'version "(\d+)', banner)) or int(version[1]) < 17:
        raise BrokerUnavailable(f"Kafka 4 needs Java 17 or newer, and `java -version` says: {banner.strip()}")


def _fetch(pom: Path, listing: Path) -> None:
    if not shutil.which("mvn"):
        raise BrokerUnavailable("There is no mvn on PATH: install Maven.")
    CACHE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        draft = Path(scratch, listing.name)  # so that a run beside this one never reads half a list
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
        maven = ["mvn", "--batch-mode", "--quiet", "--update-snapshots", "--file", str(pom), goal]
        maven += [f"-Dmaven.repo.local={CACHE / 'maven'}", f"-Dmdep.outputFile={draft}"]
        for version in VERSIONS:
            run = subprocess.run([*maven, f"-Dkafka.version={version}"], capture_output=True, text=True)
            if run.returncode == 0:
                draft.replace(listing)
                return
    complaint = (run.stdout + run.stderr).strip().partition("\n")[0]
    raise BrokerUnavailable(f"Maven could not resolve Kafka {' or '.join(VERSIONS)}: {complaint}")


def free_port() -> int:
    """Below the range that the system hands out, so that no client's socket takes it while its server restarts."""
    for port in random.SystemRandom().sample(range(10_000, 32_000), 100):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("Found no free port on 127.0.0.1.")


class Broker:
    """After `stop` or `kill`, `start` brings it back on the same port with the same data.

    `settings` replace those of server.properties.
    """

    def __init__(self, folder: Path, port: int | None = None, settings: dict[str, str] | None = None) -> None:
        self._settings = "".join(f"{name}={value}\n" for name, value in (settings or {}).items())
        self.folder = folder.resolve()
        self.port = port or free_port()
        self.log = self.folder / "broker.log"
        self.controller_port = free_port()
        self.cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._process: subprocess.Popen[Any] | None = None

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        """Returns once the broker serves clients."""
        environment = os.environ | {"CLASSPATH": resolve()}
        self.folder.mkdir(parents=True, exist_ok=True)
        properties = self.folder / "server.properties"
        template = (HERE / "server.properties").read_text()
        properties.write_text(template.format(port=self.port, controller_port=self.controller_port) + self._settings)
        with self.log.open("wb") as log:
            launch = functools.partial(subprocess.Popen, cwd=self.folder, env=environment, stdout=log, stderr=log)
            if not (self.folder / "data" / "meta.properties").exists():
                formatting = [
                    "kafka.tools.StorageTool",
                    "format",
                    f"--cluster-id={self.cluster}",
                    "--config",
                    properties,
                ]
                if launch([*_JAVA, *formatting]).wait():
                    raise self._failure("could not format its storage")
            self._process = launch([*_JAVA, "kafka.Kafka", properties])
        try:
            self._await_start()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """An orderly shutdown."""
        if self._process:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(PATIENCE)
        self.kill()

    def kill(self) -> None:
        """As a crash would."""
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def wait(self) -> None:
        if self._process and self._process.wait():
            raise self._failure("ended")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _await_start(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while b"Kafka Server started" not in self.log.read_bytes():
            if not self.running or time.monotonic() > deadline:
                raise self._failure("did not start")
            time.sleep(0.1)

    def _failure(self, what: str) -> RuntimeError:
        ending = self.log.read_text(errors="replace")[-2000:]
        return RuntimeError(f"Kafka on {self.address} {what}. The end of {self.log}:\n{ending}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092, help="default: 9092")
    parser.add_argument("--folder", type=Path, default=CACHE / "broker", help="data and log; default: .cache/broker")
    arguments = parser.parse_args()
    broker = Broker(arguments.folder, arguments.port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        broker.start()
        print(f"Kafka is at {broker.address}, and logs to {broker.log}.", flush=True)
        broker.wait()
    except KeyboardInterrupt:
        broker.stop()
    except (BrokerUnavailable, RuntimeError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
