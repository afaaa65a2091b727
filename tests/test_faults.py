"""A job that loses workers, its client or its scheduler must end as if nothing had happened."""

import json
import signal
import subprocess
import time

import distributed
import numpy as np
import psutil
import pytest
import zarr
from conftest import wait_until
from helpers import blobs, to_zarr
from processes import Cluster

import daskclust as dc

PARTS = 16
X = blobs(PARTS * 32_768, 8, 6, spread=1.5, dtype=np.float32)[0]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return to_zarr(tmp_path_factory.mktemp("data"), X, (32_768, 8))


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as started:
        started.start_scheduler()
        yield started


def fit(cluster, data):
    return cluster.command("fit", data, "-k", 6, "--out", cluster.folder / "run")


def assert_undisturbed(job, cluster, data):
    assert job.wait(120) == 0, job.log.read_text()
    summary = json.loads((cluster.folder / "run/summary.json").read_text())
    wanted = dc.KMeans(6, random_state=summary["seed"]).fit(data)
    np.testing.assert_array_equal(dc.load(cluster.folder / "run/model.npz").cluster_centers_, wanted.cluster_centers_)
    np.testing.assert_array_equal(zarr.open_array(cluster.folder / "run/labels.zarr")[:], wanted.labels_)
    assert sum(summary["cluster_sizes"]) == len(X)
    assert len(list((cluster.folder / "run").iterdir())) == 4
    return summary


def assert_one_line(job, *phrases):
    assert job.wait(60) == 1
    lines = job.log.read_text().splitlines()
    assert lines[0].startswith("Dataset of") and len(lines) == 2, lines
    assert all(phrase in lines[1] for phrase in phrases), lines


@pytest.mark.parametrize("memory", ["0", "4GB"], ids=["streaming", "keeping blocks"])
def test_workers_die_leave_and_join(cluster, data, memory):
    workers = [cluster.worker(memory, wait=i == 2) for i in range(3)]
    job = fit(cluster, data)
    cluster.wait_for("read", PARTS - 4)
    workers[0].kill()
    cluster.worker(memory, wait=False)
    cluster.wait_for("write", 3)
    workers[1].kill()
    workers[2].terminate()
    assert_undisturbed(job, cluster, data)


def test_no_worker_at_the_start_and_the_client_killed_twice(cluster, data):
    job = fit(cluster, data)
    wait_until(lambda: "no workers yet" in job.log.read_text())
    cluster.worker()
    for event, count in (("read", 2 * PARTS + 5), ("write", 6)):
        cluster.wait_for(event, count)
        job.kill()
        assert not (cluster.folder / "run/labels.zarr").exists()
        job = fit(cluster, data)
    summary = assert_undisturbed(job, cluster, data)
    assert summary["n_passes_resumed"] == summary["n_passes"]
    in_flight = PARTS // 2
    assert cluster.count("write") <= PARTS + in_flight
    assert cluster.count("read") <= (summary["n_passes"] + 2) * PARTS + in_flight
    assert cluster.listening() == {"127.0.0.1"}


def test_the_scheduler_is_lost(cluster, data):
    cluster.worker()
    job = fit(cluster, data)
    cluster.wait_for("read", PARTS + 5)
    cluster.scheduler.kill()
    assert_one_line(job, "scheduler was lost")
    cluster.start_scheduler()
    cluster.worker()
    assert assert_undisturbed(fit(cluster, data), cluster, data)["n_passes_resumed"] >= 1


def test_ctrl_c_cancels_the_tasks_which_have_readable_names(cluster, data):
    cluster.worker()
    with distributed.Client(cluster.address, set_as_default=False) as client:
        job = fit(cluster, data)
        cluster.wait_for("read", PARTS + 2)
        names = client.run_on_scheduler(
            lambda dask_scheduler: {task.prefix.name for task in dask_scheduler.tasks.values()}
        )
        job.send_signal(signal.SIGINT)
        assert job.wait(30) == 130
        wait_until(lambda: not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert names and names <= {"daskclust-sensitivity", "daskclust-assign", "daskclust-merge"}
    assert "Traceback" not in job.log.read_text()
    time.sleep(0.5)
    assert cluster.count("read") < 3 * PARTS
    assert_undisturbed(fit(cluster, data), cluster, data)


@pytest.mark.parametrize(
    ("code", "phrase"), [("raise ImportError", "cannot import"), ("__version__ = '0.0.1'", "has daskclust 0.0.1")]
)
def test_a_worker_with_the_wrong_package(cluster, data, tmp_path, code, phrase):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/daskclust.py").write_text(code)
    cluster.worker(watch=False, env={"PYTHONPATH": str(tmp_path / "site")})
    assert_one_line(fit(cluster, data), "Worker tcp://127.0.0.1", phrase)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("hidden", ["input", "output"])
def test_a_worker_that_cannot_see_a_path(cluster, data, hidden):
    alone = "unshare", "--user", "--map-root-user", "--mount"
    try:
        subprocess.run([*alone, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("hiding a folder from one process needs Linux mount namespaces")
    (cluster.folder / "run").mkdir()
    path = data if hidden == "input" else str(cluster.folder / "run")
    cluster.worker(prefix=(*alone, "sh", "-c", 'mount -t tmpfs empty "$0" && exec "$@"', path))
    assert_one_line(fit(cluster, data), f"cannot see {path}")
    assert (cluster.count("read"), list((cluster.folder / "run").iterdir())) == (0, [])


def test_tls(tmp_path, data):
    security = distributed.Security.temporary()
    (tmp_path / "cert.pem").write_text(security.tls_ca_file)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    settings = {"REQUIRE_ENCRYPTION": "true", "TLS__CA_FILE": "cert.pem"}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"TLS__{role}__CERT": "cert.pem", f"TLS__{role}__KEY": "key.pem"}
    with Cluster(tmp_path) as cluster:
        cluster.environment |= {f"DASK_DISTRIBUTED__COMM__{name}": value for name, value in settings.items()}
        cluster.start_scheduler("tls")
        cluster.worker()
        assert_undisturbed(fit(cluster, data), cluster, data)


def test_a_local_cluster_listens_on_loopback_and_frees_its_memory(client, data):
    dc.KMeans(6).fit(data)
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    assert {each.laddr.ip for process in family for each in process.net_connections() if each.status == "LISTEN"} == {
        "127.0.0.1"
    }
    wait_until(lambda: not any(client.has_what().values()))
