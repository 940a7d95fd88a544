"""Both packages work when they are installed, each with only the dependencies that it declares."""

import shutil
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.cli.invoke import UNANSWERED
from tests.gateway.upstream import upstream, whole
from tests.system import installing
from tests.system.installing import LIGHT, ROOT, Environment, build_wheel
from toolwitness import __version__

pytestmark = pytest.mark.system

PINNED = ["--constraint", ROOT / "constraints.txt"]


def project(source):
    return tomllib.loads((source / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.fixture(scope="module")
def light_wheel(tmp_path_factory):
    return build_wheel(LIGHT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def light(light_wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("light"))
    environment.pip("install", "--compile-bytecode", *PINNED, light_wheel)  # as pip does
    return environment


def test_the_light_package_records_guards_checks_and_repairs(light):
    installing.do_the_light_job(light)


def test_the_light_package_is_under_30_mb_with_its_dependencies(light):
    assert sum(file.stat().st_size for file in (light.prefix / "lib").rglob("*") if file.is_file()) < 30_000_000


@pytest.mark.parametrize("arguments", [["serve"], ["import", "a-file"], ["repair", "a-conversation"]])
def test_what_the_light_package_lacks_says_in_one_line_what_to_install(light, arguments):
    [line] = light.run("toolwitness", *arguments, exits=2).splitlines()
    assert "pip install ." in line


def test_the_light_package_sends_files_to_a_server(light):
    with upstream(whole()) as server:
        assert "Sent 1 event" in light.run(
            "toolwitness", "import", "--to", server.url, light.write("r.json", UNANSWERED)
        )


def test_run_names_the_extra_that_it_needs(light):
    assert "[gateway]" in light.run("toolwitness", "run", "--", "true", exits=2)


def test_the_light_packages_help_lists_what_it_has(light):
    shown = light.run("toolwitness", "--help")
    assert "\n  check " in shown and "\n  repair " in shown and "\n  serve " not in shown
    assert light.run("toolwitness", "--version") == f"toolwitness {__version__}\n"


def test_the_light_package_and_the_ci_page_work_at_the_lower_bounds(light_wheel, tmp_path):
    declared = project(LIGHT)
    needs = [
        *declared["dependencies"],
        *(need for extra in ("pytest", "gateway") for need in declared["optional-dependencies"][extra]),
    ]
    environment = Environment(tmp_path)
    # Named one by one, since a wheel's own dependencies do not count as direct.
    environment.pip("install", "--resolution", "lowest-direct", light_wheel, *needs)
    installed = {canonicalize_name(name): Version(version) for name, version in environment.versions().items()}
    for need in map(Requirement, needs):
        [bound] = [Version(each.version) for each in need.specifier if each.operator == ">="]
        assert installed.get(canonicalize_name(need.name), bound) == bound, need
    installing.do_the_light_job(environment)
    installing.mend_through_the_gateway(environment)
    installing.follow_the_ci_page(environment)
    installing.fail_a_test_by_its_span(environment)


def test_the_whole_product_works_alone_and_with_the_light_package_over_it(light_wheel, tmp_path):
    environment = Environment(tmp_path)
    environment.pip("install", *PINNED, build_wheel(ROOT, tmp_path / "wheel"))
    assert "toolwitness-sdk" not in environment.versions()
    installing.do_the_whole_job(environment)
    environment.pip("install", light_wheel)
    assert "missing_result" in environment.run("toolwitness", "findings")


def test_the_whole_product_needs_all_that_the_light_package_does():
    light, whole = ({Requirement(each).name for each in project(source)["dependencies"]} for source in (LIGHT, ROOT))
    assert light < whole
    assert project(LIGHT)["entry-points"] == project(ROOT)["entry-points"]


@pytest.mark.skipif(not shutil.which("git"), reason="no git")
def test_both_install_from_a_git_url(tmp_path):
    """The working tree is made a repository of its own, so that what git ignores is missed here too."""
    repository, environment = tmp_path / "repository", Environment(tmp_path)
    shutil.copytree(LIGHT, repository / "pipeline")
    for name in ["pyproject.toml", "README.md", ".gitignore"]:
        shutil.copy(ROOT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in [["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]]:
        environment.run(*git, *step)
    url = f"git+{repository.as_uri()}"
    environment.pip("install", *PINNED, f"{url}#subdirectory=pipeline")
    assert "toolwitness-sdk" in environment.versions()
    environment.run("toolwitness", "check", environment.write("spans.json", installing.export()), exits=1)
    environment.pip("install", "--no-deps", url)
    assert list(environment.prefix.glob("lib/*/site-packages/toolwitness/store/schema/migrations/*.sql"))
