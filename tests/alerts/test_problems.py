import pytest

from tests.alerts.install import Install, broken, stuck
from toolwitness.store.schema.migrate import STATUS_TABLE, migrate, migrations

HOUR = 3600


@pytest.fixture
def install(database):
    return Install(database)


def test_a_problem_is_new_for_two_hours_and_never_again(install):
    install.send(broken(), 1, environment="production", release="1.4")
    [(problem,)] = install.database.rows("SELECT id FROM problems")
    [alert] = install.alerts("problem_new")
    kind = {"check": "arguments", "reason": "invalid_arguments"}
    assert alert.labels == kind | {"agent": "planner", "environment": "production"}
    assert alert.summary.startswith("A call has broken arguments, in the tool search of the agent planner (seen, not ")
    assert "1 finding, release 1.4" in alert.summary and alert.action.startswith("Do not run the call.")
    assert alert.path == f"/problems/{problem}"
    install.clock.advance(2 * HOUR)
    install.send(broken(), 1, environment="production")
    assert install.alerts("problem_new") == []


def test_one_fault_in_many_tools_is_one_alert_and_another_fault_is_another(install):
    install.auditor.audit([record for n in range(8) for record in install.records(broken(f"tool{n}"), 1)])
    install.send(stuck(), 1)
    by_reason = {alert.labels["reason"]: alert for alert in install.alerts("problem_new")}
    assert by_reason.keys() == {"invalid_arguments", "missing_result"}
    assert by_reason["invalid_arguments"].summary.endswith("And 5 more. First seen in the last 2 hours.")


def test_a_problem_from_staging_is_new_in_production_but_one_with_no_environment_is_not(install):
    install.send(broken("staged"), 1, environment="staging")
    install.send(broken("unlabelled"), 1)
    install.clock.advance(3 * HOUR)
    for tool in "staged", "unlabelled":
        install.send(broken(tool), 1, environment="production")
    [alert] = install.alerts("problem_new")
    assert alert.labels["environment"] == "production"
    assert "staged" in alert.summary and "unlabelled" not in alert.summary


@pytest.mark.parametrize("imported", [True, False], ids=["imported", "sent over HTTP"])
def test_old_files_announce_nothing_and_their_problems_are_known(install, imported):
    install.send(broken(), 1, age=24 * HOUR, imported=imported)
    assert install.firing() == {}
    install.send(broken(), 1)
    assert install.firing() == {}


def test_an_upgrade_announces_none_of_the_problems_that_were_there(database):
    released = [migration for migration in migrations() if migration.number <= 7]
    for statement in (STATUS_TABLE, *(each for migration in released for each in migration.statements)):
        database.command(statement)
    database.command("INSERT INTO migrations (number) VALUES (7)")
    database.command("""
        INSERT INTO stored_findings (id, time, judged_at, live, agent, tool, `check`, verdict, reason, evidence)
        SELECT 'old', now() AS moment, moment, true, 'planner', 'search', 'arguments', 'blocked', 'invalid_arguments',
            '{}'""")
    migrate(database)
    install = Install(database)
    [(install.clock.now,)] = database.rows("SELECT toUnixTimestamp64Micro(judged_at) + 1 FROM findings")
    assert install.firing() == {}
    install.send(broken(), 1, environment="production")
    install.send(broken("other"), 1, environment="production")
    [alert] = install.alerts("problem_new")
    assert "tool other" in alert.summary and "tool search" not in alert.summary


def test_a_fixed_problem_alerts_in_another_release_until_it_gets_a_status(install):
    install.send(broken(), 1, release="1", environment="production")
    problem = install.mark("fixed")
    install.send(broken(), 1, release="1", environment="staging")
    assert install.firing() == {}
    install.send(broken(), 2, release="2", environment="production")
    [alert] = install.alerts("problem_regressed")
    assert alert.labels == {"problem": problem, "agent": "planner", "environment": "production"}
    assert "broken arguments, in the tool search" in alert.summary and "2 findings, release 2" in alert.summary
    assert alert.path == f"/problems/{problem}"
    install.mark("acknowledged")
    assert install.alerts("problem_regressed") == []


def test_a_muted_problem_leaves_the_alerts_and_comes_back_when_it_is_opened(install):
    install.send(stuck(), 40)
    due = {"block_spike", "stuck_spike", "problem_new"}
    assert install.firing().keys() == due
    install.mark("muted")
    assert install.firing() == {}
    install.mark("open")
    assert install.firing().keys() == due
