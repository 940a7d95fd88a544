import shutil
import subprocess
from pathlib import Path

import pytest

from tests.brokers import unavailable

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def program(request, tmp_path_factory):
    """The first build takes minutes. Go's cache makes later ones quick."""
    if not shutil.which("go"):
        unavailable(request, "Go on PATH.")
    path = tmp_path_factory.mktemp("collector") / "collector"
    subprocess.run(["go", "build", "-o", path, "."], cwd=HERE, check=True)
    return path
