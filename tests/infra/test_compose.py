"""The compose stack, as Compose itself reads it. No container is started."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from infra.kafka.broker import Broker, free_port
from infra.projects import write_stack
from tests import builders as b
from tests.brokers import unavailable
from tests.cli.invoke import run, write
from toolwitness.cli.app import toolwitness

ROOT = Path(__file__).parents[2]
INFRA = ROOT / "infra"
EXAMPLE = INFRA / ".env.example"
SECRETS = {name: f"secret-{n}" for n, name in enumerate(re.findall(r"^(\w+)=", EXAMPLE.read_text(), re.MULTILINE))}
RECEIVERS = ("TOOLWITNESS_ALERT_WEBHOOK", "TOOLWITNESS_ALERTMANAGER")
OURS = ("init", "serve", "worker")


@pytest.fixture
def compose(request, tmp_path):
    """Runs `config` with these variables, and none from the shell or from infra/.env."""
    program = next(filter(_works, [["docker", "compose"], ["docker-compose"]]), None)
    if not program:
        unavailable(request, "`docker compose` or `docker-compose` on PATH.")

    def config(variables, *more):
        (tmp_path / "env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        unset = [f"-u{name}" for name in [*SECRETS, *RECEIVERS, "WORKERS", "TOOLWITNESS_PUBLIC_URL", "ALERT_PROXY"]]
        unset += ["-uGATEWAY_FLAGS", "-uPROVIDER_PROXY"]
        files = ["--env-file", tmp_path / "env", "--file", INFRA / "compose.yaml", *more]
        command = ["env", *unset, *program, *files, "config", "--format=json"]
        return subprocess.run(command, capture_output=True, text=True)

    return config


def _works(program):
    return shutil.which(program[0]) and subprocess.run([*program, "version"], capture_output=True).returncode == 0


@pytest.fixture
def services(compose):
    run = compose(SECRETS)
    assert (run.returncode, run.stderr) == (0, "")
    return json.loads(run.stdout)["services"]


@pytest.mark.parametrize("name", SECRETS)
def test_the_stack_refuses_a_secret_that_is_missing_or_left_as_in_the_example(compose, name):
    assert f"\n{name}=\n" in EXAMPLE.read_text()
    for ran in compose({key: value for key, value in SECRETS.items() if key != name}), compose(SECRETS | {name: ""}):
        assert ran.returncode != 0
        assert name in ran.stderr


def test_each_service_gets_only_its_own_secrets_and_none_has_a_default(services):
    given = {
        name: {value for key, value in service["environment"].items() if re.search("PASSWORD|TOKEN|SECRET", key)}
        for name, service in services.items()
    }
    kafka = {name for name, service in services.items() if SECRETS["KAFKA_PASSWORD"] in json.dumps(service)}
    assert kafka == {"kafka", *OURS}
    writer, reader = SECRETS["CLICKHOUSE_WRITER_PASSWORD"], SECRETS["CLICKHOUSE_READER_PASSWORD"]
    assert given == {
        "kafka": set(),
        "clickhouse": {writer, reader},
        "init": {writer},
        "worker": {writer},
        "serve": {writer, SECRETS["TOOLWITNESS_INGEST_TOKEN"], SECRETS["TOOLWITNESS_REVIEWER_TOKENS"]},
        "gateway": {SECRETS["TOOLWITNESS_INGEST_TOKEN"]},
        "grafana": {reader, SECRETS["GRAFANA_ADMIN_PASSWORD"]},
    }


def test_only_the_brokers_own_container_reaches_it_without_a_password(services):
    broker = services["kafka"]["environment"]
    protocols = dict(each.split(":") for each in broker["KAFKA_LISTENER_SECURITY_PROTOCOL_MAP"].split(","))
    listeners = dict(each.split("://") for each in broker["KAFKA_LISTENERS"].split(","))
    exposed = {protocols[name] for name, address in listeners.items() if not address.startswith("127.0.0.1:")}
    assert exposed == {"SASL_PLAINTEXT"}
    assert listeners["SELF"] in services["kafka"]["healthcheck"]["test"]


@pytest.mark.system
@pytest.mark.usefixtures("real_kafka")
def test_the_brokers_settings_let_our_services_in_and_keep_others_out(services, tmp_path, monkeypatch):
    ports = {port: free_port() for port in ("19092", "9092", "19093", "9093")}
    settings = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): re.sub(
            r"(?<=[/@])[\w.]*:(\d+)", lambda address: f"127.0.0.1:{ports[address[1]]}", value
        )
        for name, value in services["kafka"]["environment"].items()
    }
    options = services["serve"]["environment"]["TOOLWITNESS_KAFKA_OPTIONS"]
    monkeypatch.setenv("TOOLWITNESS_KAFKA_OPTIONS", options)
    write(tmp_path / "events.jsonl", *b.events_of([b.call()], "trip"))
    with Broker(tmp_path / "kafka", settings=settings | {"log.dirs": "data"}):
        run("init", "--kafka", f"127.0.0.1:{ports['19092']}", "--partitions", "1")
        for address in f"127.0.0.1:{ports['19092']}", f"127.0.0.1:{ports['9092']}":
            run("import", "--kafka", address, tmp_path / "events.jsonl")
            for stranger in {}, json.loads(options) | {"sasl.password": "wrong"}:
                with pytest.raises(KafkaException):
                    AdminClient(stranger | {"bootstrap.servers": address, "log_level": 0}).list_topics(timeout=1)


def test_ports_are_published_on_loopback_only(services):
    assert {port.get("host_ip") for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert not any("network_mode" in service for service in services.values())


def test_serve_publishes_both_of_its_ports(services):
    command, *arguments = services["serve"]["command"]
    flags = toolwitness.get_command(None, command).make_context(command, arguments).params
    assert {port["target"] for port in services["serve"]["ports"]} == {flags["port"], flags["grpc_port"]}


def test_images_and_the_plugin_are_pinned(services):
    images = [service["image"] for name, service in services.items() if name not in (*OURS, "gateway")]
    images += re.findall(r"^FROM (?!base\b)(\S+)", (INFRA / "Dockerfile").read_text(), re.MULTILINE)
    images.append(services["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_SYNC"])
    assert [image for image in images if not re.search(r"[:@]\d+\.\d+\.\d+", image)] == []


def test_everything_that_stays_up_has_a_health_check_and_waits_for_init(services):
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"init"}
    assert services["init"]["restart"] == "no"
    waits = {name: need["condition"] for name, need in services["init"]["depends_on"].items()}
    assert waits == {"kafka": "service_healthy", "clickhouse": "service_healthy"}
    for name in "serve", "worker", "grafana":
        assert services[name]["depends_on"]["init"]["condition"] == "service_completed_successfully"


def test_workers_scale(compose):
    worker = json.loads(compose(SECRETS | {"WORKERS": "5"}).stdout)["services"]["worker"]
    assert worker["deploy"]["replicas"] == 5
    assert not worker.keys() & {"ports", "container_name"}


@pytest.mark.parametrize("name", OURS)
def test_our_commands_parse_and_are_probed_where_they_listen(services, name):
    command, *arguments = services[name]["command"]
    flags = toolwitness.get_command(None, command).make_context(command, arguments).params
    if name != "init":
        assert f":{flags['port']}/readyz" in services[name]["healthcheck"]["test"][-1]
    broker = services[name]["environment"]["TOOLWITNESS_KAFKA"]
    assert f"://{broker}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_the_gateway_records_to_serve_spools_on_a_volume_and_takes_further_flags(compose):
    given = {"GATEWAY_FLAGS": "--mend --upstream local=http://models:8000"}
    service = json.loads(compose(SECRETS | given).stdout)["services"]["gateway"]
    command, *arguments = service["command"]
    flags = toolwitness.get_command(None, command).make_context(command, arguments).params
    assert (flags["to"], flags["mend"], len(flags["upstreams"])) == ("http://serve:4318", True, 1)
    assert f":{flags['port']}/readyz" in service["healthcheck"]["test"][-1]
    assert [port["target"] for port in service["ports"]] == [flags["port"]]
    assert [mount["target"] for mount in service["volumes"]] == [service["environment"]["XDG_STATE_HOME"]]


def test_the_file_for_projects_adds_their_settings_and_accounts(compose, tmp_path):
    (tmp_path / "toolwitness.toml").write_text("[projects.payments]")
    [password], more = write_stack(tmp_path), ["--file", tmp_path / "compose.override.yaml"]
    assert password in compose(SECRETS, *more).stderr
    services = json.loads(compose(SECRETS | {password: "own"}, *more).stdout)["services"]
    mounts = {
        name: {each["target"]: each["source"] for each in service.get("volumes", [])}
        for name, service in services.items()
    }
    assert {name for name in services if "/data/toolwitness.toml" in mounts[name]} == {*OURS, "gateway"}
    assert {name for name in services if password in services[name]["environment"]} == {"clickhouse", "grafana"}
    assert mounts["grafana"]["/etc/grafana/provisioning"].endswith("projects/provisioning")


def test_every_mounted_file_exists(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", []) if mount["type"] == "bind"]
    assert [(Path(mount["source"]).exists(), mount["read_only"]) for mount in mounts] == [(True, True)] * 4


def test_grafana_finds_the_dashboards_and_the_alert_rules(services):
    mounted = {mount["target"]: Path(mount["source"]) for mount in services["grafana"]["volumes"]}
    provisioning = mounted["/etc/grafana/provisioning"]
    [provider] = yaml.safe_load((provisioning / "dashboards/toolwitness.yaml").read_text())["providers"]
    assert len(list(mounted[provider["options"]["path"]].glob("*.json"))) == 7
    home = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (mounted[str(home.parent)] / home.name).exists()
    assert json.loads((provisioning / "alerting/toolwitness.json").read_text())["groups"][0]["rules"]


@pytest.mark.parametrize("name", RECEIVERS)
def test_serve_takes_an_optional_receiver_of_alerts(compose, services, name):
    assert services["serve"]["environment"][name] == ""
    given = json.loads(compose(SECRETS | {name: "http://127.0.0.1:9"}).stdout)["services"]
    assert {key: each["environment"][name] for key, each in given.items() if name in each["environment"]} == {
        "serve": "http://127.0.0.1:9"
    }


def test_alerts_link_to_the_published_port_or_to_the_public_url(compose, services):
    link = urlsplit(services["serve"]["environment"]["TOOLWITNESS_PUBLIC_URL"])
    assert (link.hostname, str(link.port)) in {
        (each["host_ip"], each["published"]) for each in services["serve"]["ports"]
    }
    given = {"TOOLWITNESS_PUBLIC_URL": "https://audit.example.com", "ALERT_PROXY": "http://proxy.example.com:3128"}
    environment = json.loads(compose(SECRETS | given).stdout)["services"]["serve"]["environment"]
    assert [environment["TOOLWITNESS_PUBLIC_URL"], environment["HTTPS_PROXY"]] == list(given.values())


def test_grafana_reads_the_workers_database_as_the_reader(services):
    provisioned = yaml.safe_load((ROOT / "dashboards/provisioning/datasources/toolwitness.yaml").read_text())
    [source] = provisioned["datasources"]
    store, settings = urlsplit(services["worker"]["environment"]["TOOLWITNESS_STORE"]), source["jsonData"]
    assert source["uid"] == "toolwitness"
    assert services["grafana"]["environment"]["GF_PLUGINS_PREINSTALL_SYNC"].startswith(source["type"] + "@")
    assert (settings["host"], "/" + settings["defaultDatabase"]) == (store.hostname, store.path)
    assert settings["username"] == "reader"
    variable = source["secureJsonData"]["password"].removeprefix("$")
    assert services["grafana"]["environment"][variable] == SECRETS["CLICKHOUSE_READER_PASSWORD"]


def test_the_image_does_not_run_as_root_and_is_given_the_files_that_it_copies():
    dockerfile = (INFRA / "Dockerfile").read_text()
    assert int(re.findall(r"^USER (\d+)", dockerfile.rpartition("\nFROM ")[2], re.MULTILINE)[-1]) > 0
    copied = {name for line in re.findall(r"^COPY (?!--)(.+)", dockerfile, re.MULTILINE) for name in line.split()[:-1]}
    assert copied == set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)
