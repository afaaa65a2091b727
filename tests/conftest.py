import os
import socket
import subprocess
import sys
import threading
import time
import uuid

import dask
import pytest
from hypothesis import settings

import daskclust as dc

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Set before any S3 client is made, so that none looks for real credentials or a metadata service.
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def s3_endpoint():
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def s3(s3_endpoint):
    """A new bucket: its URL, the options that reach it, and a file system."""
    import s3fs

    options = {"endpoint_url": s3_endpoint, "key": "AKIATESTKEY", "secret": "very-secret-value"}
    fs, bucket = s3fs.S3FileSystem(use_listings_cache=False, **options), uuid.uuid4().hex
    fs.mkdir(bucket)
    return f"s3://{bucket}", options, fs


@pytest.fixture
def http(tmp_path):
    """The URL of a web server for the test's folder."""
    from werkzeug.serving import make_server
    from werkzeug.utils import send_from_directory
    from werkzeug.wrappers import Request

    @Request.application
    def serve(request):
        return send_from_directory(tmp_path, request.path.lstrip("/"), request.environ)

    server = make_server("127.0.0.1", 0, serve, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    thread.join()


@pytest.fixture(scope="session")
def cluster_client():
    with dc.local_cluster(n_workers=2, threads_per_worker=1, memory_limit="2GB") as client:
        yield client


@pytest.fixture
def client(cluster_client):
    """Two worker processes, as the current scheduler."""
    with dask.config.set(scheduler=cluster_client):
        yield cluster_client


@pytest.fixture(autouse=True)
def threads_by_default():
    with dask.config.set(scheduler="threads"):
        yield
