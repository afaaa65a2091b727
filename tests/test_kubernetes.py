"""The chart, against a real control plane and the Dask operator. There is no kubelet, so pods run as processes."""

import base64
import importlib.util
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
import zarr
from conftest import free_port, is_listening, wait_until
from helpers import blobs, to_zarr
from processes import Processes

import daskclust as dc

CHART = Path(__file__).parents[1] / "deploy/chart"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "helm")
ABSENT = [name for name in PROGRAMS if not shutil.which(name)]
ABSENT += ["dask-kubernetes"] * (importlib.util.find_spec("dask_kubernetes") is None)
pytestmark = [
    pytest.mark.skipif(
        bool(ABSENT) and not os.environ.get("DASKCLUST_REQUIRE_KUBERNETES"),
        reason=f"needs {', '.join(ABSENT)}; .ci/run installs them",
    ),
    pytest.mark.xdist_group("kubernetes"),
]
LOGIN = """
import kopf

@kopf.on.login()
def only_our_kubeconfig(**options):
    return kopf.login_with_kubeconfig(**options)
"""


class ControlPlane(Processes):
    def run(self, *command, check=True, stdin=None):
        done = subprocess.run(
            list(map(str, command)), env=self.environment, input=stdin, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def get(self, *what):
        return json.loads(self.run("kubectl", "get", *what, "-o", "json").stdout)

    def start_api(self):
        from distributed import Security

        etcd, peer, port, token = free_port(), free_port(), free_port(), secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters")
        (self.folder / "signing.pem").write_text(Security.temporary().tls_client_key)
        clients, peers = (f"http://127.0.0.1:{number}" for number in (etcd, peer))
        self.start(
            "etcd", f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )  # fmt: skip
        self.start(
            "kube-apiserver", f"--etcd-servers={clients}", "--bind-address=127.0.0.1", f"--secure-port={port}",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--cert-dir=certs",
            "--token-auth-file=tokens.csv", "--service-account-key-file=signing.pem",
            "--service-account-signing-key-file=signing.pem", "--service-account-issuer=test",
        )  # fmt: skip
        server = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(self.folder / "certs/apiserver.crt"),
        }
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "default"}}],
        }
        (self.folder / "kubeconfig").write_text(json.dumps(settings))
        self.environment |= {"KUBECONFIG": str(self.folder / "kubeconfig"), "HOME": str(self.folder)}
        wait_until(
            lambda: is_listening(port) and self.run("kubectl", "get", "--raw", "/readyz", check=False).returncode == 0
        )

    def start_operator(self):
        package = Path(importlib.util.find_spec("dask_kubernetes").origin).parent
        self.run(
            "kubectl",
            "apply",
            "--server-side",
            "-f",
            package / "operator/deployment/helm/dask-kubernetes-operator/crds",
        )
        self.run("kubectl", "wait", "--for=condition=established", "crd", "--all")
        self.start("kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false",
                   "--controllers=deployment,replicaset,serviceaccount,garbagecollector")  # fmt: skip
        wait_until(lambda: self.get("serviceaccounts")["items"])
        self.run("kubectl", "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
        (self.folder / "login.py").write_text(LOGIN)
        self.start(
            sys.executable,
            "-m",
            "kopf",
            "run",
            "--standalone",
            "-A",
            "-m",
            "dask_kubernetes.operator.controller",
            "login.py",
        )

    def helm(self, verb, name, values, check=True):
        return self.run(
            "helm", verb, name, CHART, "-f", "-", stdin=json.dumps({"image": "daskclust:test"} | values), check=check
        )

    def pods(self, name, count):
        def found():
            pods = self.get("pods", "-l", f"dask.org/cluster-name={name}")["items"]
            return len(pods) == count and pods

        return wait_until(found)

    def run_pod(self, pod):
        """Do what a kubelet and the cluster's DNS would: resolve the environment and arguments, and run them."""
        (container,), env = pod["spec"]["containers"], {}
        for source in container.get("envFrom", ()):
            env |= {
                key: base64.b64decode(value).decode()
                for key, value in self.get("secret", source["secretRef"]["name"])["data"].items()
            }
        for entry in container["env"]:
            env[entry["name"]] = (
                entry.get("value") or {"status.podIP": "127.0.0.1"}[entry["valueFrom"]["fieldRef"]["fieldPath"]]
            )
        if address := env.get("DASK_SCHEDULER_ADDRESS"):
            name, port = re.fullmatch(r"tcp://([\w-]+)\.default\.svc\.cluster\.local:(\d+)", address).groups()
            service = self.get("service", name)["spec"]
            (target,) = self.get("pods", "-l", ",".join(map("=".join, service["selector"].items())))["items"]
            named = next(each["targetPort"] for each in service["ports"] if each["port"] == int(port))
            port = next(
                each["containerPort"] for each in target["spec"]["containers"][0]["ports"] if each["name"] == named
            )
            env["DASK_SCHEDULER_ADDRESS"] = f"tcp://127.0.0.1:{port}"
        words = [
            re.sub(r"\$\$|\$\((\w+)\)", lambda m: env[m[1]] if m[1] else "$", word)
            for word in container["command"] + container["args"]
        ]
        # The keys must come from the Secret.
        env = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""} | env
        return self.start(Path(sys.executable).with_name(words[0]), *words[1:], env=env)


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        plane.start_api()
        plane.start_operator()
        yield plane


def test_a_job_labels_data_on_s3(kubernetes, s3, tmp_path):
    bucket, options, fs = s3
    X = blobs(200_000, 4, 5, dtype=np.float32)[0]
    fs.put(to_zarr(tmp_path, X, (20_000, 4)), f"{bucket}/in$(HOME).zarr", recursive=True)
    keys = (
        f"--from-literal=AWS_ACCESS_KEY_ID={options['key']}",
        f"--from-literal=AWS_SECRET_ACCESS_KEY={options['secret']}",
    )
    kubernetes.run("kubectl", "create", "secret", "generic", "keys", *keys)
    values = {
        "job": {
            "data": f"{bucket}/in$(HOME).zarr",
            "out": f"{bucket}/run",
            "k": 5,
            "args": ["--seed", 20240101, "--json"],
        },
        "workers": {"replicas": 2, "threads": 1, "memoryMiB": 2000},
        "scheduler": {"host": "127.0.0.1", "port": free_port(), "dashboardPort": free_port()},
        "s3": {"secretName": "keys", "endpoint": options["endpoint_url"], "region": "us-east-1"},
    }
    kubernetes.helm("install", "job", values)
    pods = kubernetes.pods("job", 4)
    wait_until(lambda: kubernetes.run("kubectl", "get", "service", "job-scheduler", check=False).returncode == 0)
    assert options["secret"] not in json.dumps(pods)
    running = {pod["metadata"]["labels"]["dask.org/component"]: (pod, kubernetes.run_pod(pod)) for pod in pods}
    runner, process = running["job-runner"]
    assert process.wait(180) == 0, process.log.read_text()
    assert kubernetes.listening() == {"127.0.0.1"}
    labels = zarr.open_array(f"{bucket}/run/labels.zarr", storage_options=options)[:]
    np.testing.assert_array_equal(labels, dc.KMeans(5, random_state=20240101).fit(X).labels_)
    worker = running["worker"][0]["spec"]["containers"][0]
    assert worker["resources"]["limits"] == worker["resources"]["requests"] == {"cpu": "1", "memory": "2000Mi"}
    assert {"--nthreads=1", "--memory-limit=1900MiB"} <= set(worker["args"])
    policy = kubernetes.get("networkpolicy", "job")["spec"]["podSelector"]["matchLabels"]
    assert all(policy.items() <= pod["metadata"]["labels"].items() for pod in pods)
    status = json.dumps({"status": {"phase": "Succeeded"}})
    kubernetes.run("kubectl", "patch", "pod", runner["metadata"]["name"], "--subresource=status", "-p", status)
    wait_until(lambda: kubernetes.get("daskjob", "job")["status"]["jobStatus"] == "Successful")


def test_a_standing_cluster_and_its_autoscaler(kubernetes):
    kubernetes.helm("install", "standing", {"workers": {"replicas": 3}})
    kubernetes.pods("standing", 4)
    assert {service["spec"]["type"] for service in kubernetes.get("services")["items"]} == {"ClusterIP"}
    # Only validated: a live autoscaler would have the operator look up the scheduler's name in DNS.
    rendered = kubernetes.helm("template", "scaled", {"autoscaler": {"enabled": True, "maximum": 9}}).stdout
    kubernetes.run("kubectl", "create", "--dry-run=server", "--validate=strict", "-f", "-", stdin=rendered)
    (autoscaler,) = (each for each in yaml.safe_load_all(rendered) if each["kind"] == "DaskAutoscaler")
    assert autoscaler["spec"] == {"cluster": "scaled", "minimum": 1, "maximum": 9}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": ""}, "Set image"),
        ({"workers": {"memoryMiB": "4GB"}}, "memoryMiB"),
        ({"autoscaler": {"enabled": True, "minimum": 99}}, "minimum is above"),
        ({"job": {"data": "s3://in", "out": "/tmp/run"}}, "must be URLs"),
    ],
)
def test_bad_values(kubernetes, values, message):
    assert message in kubernetes.helm("template", "bad", values, check=False).stderr
