"""Takes one agent's process through its runs, each against a mock provider of its own."""

import json
import subprocess
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass

from tests.frameworks import environments
from tests.frameworks.runs import Run, runs
from tests.providers import Provider

# The agent gets nothing from the shell: no real key, proxy or vendor's tracing setting.
ENVIRONMENT = {
    "OTEL_SERVICE_NAME": "harbour",
    "OPENAI_API_KEY": "test",
    "ANTHROPIC_API_KEY": "test",
    "GOOGLE_API_KEY": "test",
    "LANGSMITH_TRACING": "false",
    # Nor may a framework report to its makers, or fetch anything from them.
    "AGNO_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MASTRA_OFFLINE": "1",
    "MASTRA_TELEMETRY_DISABLED": "1",
    "PYTHONPATH": str(environments.ROOT / "pipeline"),
}


@dataclass
class Outcome:
    run: Run
    conversation: str
    errors: list  # of each step
    provider: Provider
    began: float
    ended: float


def drive(name, setup, endpoint, folder, through=nullcontext):
    """Yields each run's name and outcome, once its telemetry has been taken. The agent's log is kept in `folder`.

    `through` gives a context for the provider's URL, whose value is the URL that the agent calls.
    """
    command = [*environments.command(setup.framework), *setup.arguments]
    environment = ENVIRONMENT | setup.environment | {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "HOME": str(folder)}
    log, pipes = folder / f"{name}.log", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with log.open("w") as errors, subprocess.Popen(command, env=environment, stderr=errors, **pipes) as agent:
        watchdog = threading.Timer(300, agent.kill)
        watchdog.start()
        try:
            for run_name, run in runs(setup).items():
                conversation, began = f"{name}.{run_name}", time.time()
                with Provider(*run.replies) as provider, through(provider.url) as url:
                    order = {"conversation": conversation, "url": url, "steps": run.steps.split()}
                    print(json.dumps(order), file=agent.stdin, flush=True)
                    answer = agent.stdout.readline()
                assert answer, log.read_text()
                yield run_name, Outcome(run, conversation, json.loads(answer), provider, began, time.time())
        finally:
            watchdog.cancel()
            agent.kill()
