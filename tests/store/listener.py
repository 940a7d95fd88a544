"""ClickHouse's own HTTP and native listeners on loopback, with the accounts and settings of infra/clickhouse.

chdb-core holds all of clickhouse-local, which can listen. Its entry point is private, and it needs an account without
a password, so this is for tests only.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.error import URLError
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener
from xml.etree import ElementTree

from infra.kafka.broker import free_port

INFRA = Path(__file__).parents[2] / "infra/clickhouse"
PASSWORDS = {"writer": "wr1ter/s3cret", "reader": "r3ader/s3cret", "default": ""}
START_SECONDS = 90

_CONFIG = """<clickhouse>
    <listen_host>127.0.0.1</listen_host>
    <http_port>{port}</http_port>
    <tcp_port>{native_port}</tcp_port>
    <users_config>{folder}/users.xml</users_config>
    <!-- As replicated and Cloud tables do: an insert that equals a recent one is dropped, even after a delete. -->
    <merge_tree><non_replicated_deduplication_window>10000</non_replicated_deduplication_window></merge_tree>
    <access_control_improvements>
        <table_engines_require_grant>true</table_engines_require_grant>
        <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
        <select_from_information_schema_requires_grant>true</select_from_information_schema_requires_grant>
    </access_control_improvements>
</clickhouse>"""
_ADMINISTRATOR = """<default>
    <password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><access_management>1</access_management>
</default>"""
_MAIN = """
import os, sys, chdb
os.chdir(sys.argv[1])  # only now, since the import starts an engine that would read config.xml too
listen = "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP"
stay = "SELECT sleep(1) FROM system.numbers SETTINGS max_block_size = 1 FORMAT Null"
sys.exit(chdb._chdb.query(f"{listen}; {stay}", "TSV", path=f"{sys.argv[1]}/data").error_message())
"""


class Listener:
    """A process of its own. After `stop`, `start` brings it back on the same ports with the same data."""

    def __init__(self, folder, send_timeout=30, more_accounts=None):
        """`more_accounts` is a file like users.xml."""
        self._more_accounts = list(ElementTree.parse(more_accounts).find("users")) if more_accounts else []
        self._send_timeout = send_timeout  # seconds, after which it ends a stream that is not read
        self.folder, self.port, self.native_port = folder, free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = self.url_of("writer")
        self._configure()

    def url_of(self, user):
        """`reader` has only the database `toolwitness`, and `writer` also the projects'. `default` may do anything."""
        return f"http://{user}:{quote(PASSWORDS[user], safe='')}@{self.address}"

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        passwords = {f"CLICKHOUSE_{user.upper()}_PASSWORD": password for user, password in PASSWORDS.items()}
        with (log := self.folder / "log").open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _MAIN, self.folder], env=os.environ | passwords, stdout=output, stderr=output
            )
        give_up = time.monotonic() + START_SECONDS
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > give_up:
                self.stop()
                raise RuntimeError(f"ClickHouse did not start:\n{log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.05)

    def stop(self):
        """As a crash would."""
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _answers(self):
        try:
            build_opener(ProxyHandler({})).open(f"http://{self.address}/ping", timeout=5).close()
        except (URLError, TimeoutError, ConnectionError):
            return False
        return True

    def _configure(self):
        (self.folder / "config.d").mkdir(parents=True)
        (self.folder / "config.d/server.xml").write_bytes((INFRA / "server.xml").read_bytes())
        (self.folder / "config.xml").write_text(_CONFIG.format_map(vars(self)))
        # The file changes a server's stock accounts, so what it takes from those is added here.
        accounts = ElementTree.parse(INFRA / "users.xml")
        users = accounts.find("users")
        users.remove(users.find("default"))
        users.extend([ElementTree.fromstring(_ADMINISTRATOR), *self._more_accounts])
        profile = ElementTree.SubElement(accounts.find("profiles"), "default")
        ElementTree.SubElement(profile, "http_send_timeout").text = str(self._send_timeout)
        ElementTree.SubElement(ElementTree.SubElement(accounts.getroot(), "quotas"), "default")
        accounts.write(self.folder / "users.xml")
