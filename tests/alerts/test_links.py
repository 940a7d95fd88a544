"""Each spike's link, followed to the review pages."""

import re

from tests import builders as b
from tests.alerts.install import Install, broken, failing, sound, stuck
from tests.web.sites import visiting
from toolwitness.alerts.rules import evaluate
from toolwitness.alerts.spikes import SPIKES

TOOL = "검색 & <b>#1"
UNREACHABLE = {"type": "citation.check", "draft": "d", "citation": "Article 1", "outcome": "unreachable"}


@visiting()
async def test_a_spikes_link_lists_what_it_counted_and_nothing_else(client, database):
    install, ours = Install(database), {"environment": "production"}
    kinds = [broken(TOOL), failing(TOOL), stuck(TOOL), [*sound(TOOL), b.reduction(generic=True)]]
    kinds += [[UNREACHABLE]] * 2

    def each_kind(times, **details):
        return [record for steps in kinds for record in install.records(steps, times, **details)]

    install.auditor.audit(each_kind(1, **ours))  # before the window
    install.clock.advance(3600)
    install.auditor.audit(each_kind(2, age=7200, **ours), imported=True)
    install.send(stuck("muted"), 3, **ours)
    install.mark("muted", "muted")
    late = each_kind(40, age=4 * 3600, **ours)  # a rule goes by when they are judged
    elsewhere = [*each_kind(2, environment="staging"), *each_kind(2, agent="other", **ours)]
    install.auditor.audit([*late, *elsewhere])
    spikes = [alert for alert in evaluate(database, install.clock.now) if alert.path.startswith("/queue")]
    assert {alert.rule for alert in spikes} == {rule.name for rule in SPIKES}
    install.clock.advance(1)
    install.auditor.audit(each_kind(2, **ours))  # after the evaluation

    for alert in spikes:
        counted = int(alert.summary.split()[0])
        page = await client.get(alert.path)
        assert page.status == 200
        assert re.search(r"""id="left"[^>]*>(\d+)""", await page.text())[1] == str(counted), alert.rule
        listed = await (await client.get(alert.path.replace("/queue", "/api/v1/findings") + "&limit=1000")).json()
        assert len(listed["findings"]) == counted, alert.rule
        assert {(each["agent"], each["environment"]) for each in listed["findings"]} == {("planner", "production")}
