"""`serve --kafka` hosts the same pages, on the store that the workers write to."""

import json

import pytest

from tests import builders as b
from tests.system.cluster import Cluster

pytestmark = pytest.mark.system


def test_pages_show_what_workers_judged_and_intake_outlives_the_store(real_kafka, tmp_path):
    body = json.dumps(b.events_of([b.call(arguments=b.CUT_ARGUMENTS), b.result()]))
    with Cluster(real_kafka, tmp_path, call_timeout=600) as cluster:
        assert cluster.serve.request("GET", "/").status == 503  # it was given no store
        serve = cluster.add_serve(f"--store={cluster.store.url}")
        cluster.add_worker()
        assert serve.request("POST", "/v1/events", body).status == 200
        cluster.until(lambda: b"Invalid call executed" in serve.request("GET", "/queue").data, "the block to be listed")
        cluster.store.stop()
        assert serve.request("GET", "/queue").status == 503
        assert serve.request("POST", "/v1/events", body).status == 200
