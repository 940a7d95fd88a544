"""Both packages beside today's agent frameworks. Nothing is pinned, so a framework's next release can fail these."""

import pytest

from tests.system import installing
from tests.system.installing import LIGHT, ROOT, Environment, build_wheel

pytestmark = pytest.mark.slow

FRAMEWORKS = {
    "google-adk": "google.adk.agents",
    "strands-agents": "strands",
    "pydantic-ai": "pydantic_ai",
    "logfire": "logfire",
    "litellm[proxy]": "litellm",
}
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # or importing litellm downloads its prices


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    return [build_wheel(source, tmp_path_factory.mktemp("wheel")) for source in (LIGHT, ROOT)]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_package_works_beside_the_latest_release(framework, wheels, tmp_path):
    light, whole = wheels
    environment, name = Environment(tmp_path), framework.partition("[")[0]
    imports = f"import {FRAMEWORKS[framework]}, toolwitness.guards, toolwitness.recorder"
    environment.pip("install", framework)
    alone = environment.versions()

    environment.pip("install", framework, f"{light}[pytest]")
    assert environment.versions().items() >= alone.items()
    environment.run("python", "-c", imports, **OFFLINE)
    installing.do_the_light_job(environment)
    installing.fail_a_test_by_its_span(environment)

    environment.pip("uninstall", "toolwitness-sdk")
    # Held, or uv may prefer the latest OpenTelemetry to the latest framework.
    environment.pip("install", f"{framework}=={alone[name]}", whole)
    environment.run(
        "python", "-c", f"{imports}, toolwitness.cli.commands.serve, toolwitness.web.intake.otlp_grpc", **OFFLINE
    )
    installing.do_the_whole_job(environment)


def test_the_whole_product_serves_at_its_lower_bounds(tmp_path):
    environment = Environment(tmp_path)
    environment.pip("install", "--resolution", "lowest-direct", "--editable", ROOT)
    # Held, so that the tests' own tools raise nothing.
    held = environment.write("held.txt", *(f"{name}=={version}" for name, version in environment.versions().items()))
    tools = ["pytest", "hypothesis", "opentelemetry-exporter-otlp-proto-grpc"]
    environment.pip("install", "--constraint", held, *tools)
    tests = ["system/test_serve.py", "stream/test_telemetry.py", "web/test_otlp.py", "web/test_otlp_grpc.py"]
    environment.run("pytest", "-q", "-p", "no:cacheprovider", *(ROOT / "tests" / name for name in tests))
