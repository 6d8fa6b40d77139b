"""A real scheduler and two worker processes, on loopback and without dashboards."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from distributed import Client

import hybridopt
from hybridopt.studies.bench import plan_bench
from hybridopt.studies.runner import run_study

PATIENCE = 600
PRIVATE = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, processes = tmp_path_factory.mktemp("cluster"), []
    card = folder / "scheduler.json"

    def start(kind, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *PRIVATE, "--scheduler-file", card]
        processes.append(subprocess.Popen([*command, *words], cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        deadline = time.monotonic() + PATIENCE
        while not (card.exists() and card.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(card.read_text())["address"]
        with Client(address, set_as_default=False, timeout=PATIENCE) as client:
            client.wait_for_workers(2, PATIENCE)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_losing_a_worker_midway_changes_nothing(cluster, curved, quick, findings):
    address, (_, worker, _) = cluster

    def progress(step):
        if (step.stage, step.done) == ("runs", 4):
            worker.kill()

    # The table exists in this process alone, so the workers can only have been sent it.
    options = {**quick, "runs": 6, "winner_model": False}
    remote = hybridopt.compare(curved, "woa,dbo", scheduler=address, progress=progress, **options)
    assert worker.wait(PATIENCE) != 0
    assert findings(remote.summary()) == findings(hybridopt.compare(curved, "woa,dbo", **options).summary())


def test_workers_with_another_plugin_version_are_refused(cluster):
    experiment = plan_bench("woa", functions="sphere", runs=1, scheduler=cluster[0])
    experiment = replace(experiment, versions=experiment.versions | {"optimizer woa": "whales 9.9"})
    with pytest.raises(hybridopt.InputError, match=r"another optimizer woa: .* whales 9\.9 here"):
        run_study(experiment)


def test_losing_the_scheduler_ends_with_a_message_and_keeps_the_finished_runs(cluster, tmp_path):
    address, (scheduler, *_) = cluster
    options = {"functions": "sphere", "budget": 3000, "out": tmp_path}

    def progress(step):
        if step.done:
            scheduler.kill()

    with pytest.raises(hybridopt.HybridoptError, match="The cluster failed"):
        hybridopt.bench("nrbo", scheduler=address, progress=progress, **options)
    assert hybridopt.bench("nrbo", jobs=1, **options).fresh_runs < 40
