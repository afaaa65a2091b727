"""Paths are literal, and credentials stay out of messages."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import run_cli, to_parquet, to_zarr

import daskclust as dc
from daskclust._io.credentials import redact
from daskclust._io.location import Location

X = np.arange(40.0).reshape(20, 2)


@pytest.mark.parametrize("name", ["a::b", "run[1]", "what?", "50%20", "#1"])
def test_odd_names_are_read_and_written(tmp_path, name):
    folder = tmp_path / name
    dc.write_labels(dc.KMeans(2).fit(X), X, folder / "labels")
    np.save(folder / "x.npy", X)
    to_parquet(folder / "table", pd.DataFrame(X, columns=["a", "b"]))
    to_zarr(folder / "x.zarr", X, (5, 2))
    for data in ("x.npy", "table", "x.zarr"):
        np.testing.assert_array_equal(dc.open(folder / data).to_dask_array(), X)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "url", ["s3://user:hunter/two@bucket/x", "s3://user:hunter@bucket/x", "http://user:hunter/two@127.0.0.1:1/x.csv"]
)
def test_a_password_in_a_url_is_never_shown(capsys, url):
    for command in (["info", url], ["predict", url, "data", "--out", "out"]):
        status, printed, notes = run_cli(capsys, *command)
        assert status == 1
        assert "://***@" in notes
        assert "hunter" not in printed + notes and "two" not in printed + notes


@pytest.mark.parametrize("url", ["s3://bucket/me@example.org/x", "file:///C:/me@work/x", "/data/a:b@c"])
def test_an_at_sign_in_a_path_is_no_password(url):
    assert redact(url) == url


def test_an_expired_token_is_not_taken_for_absence(monkeypatch):
    folder = Location.of("memory://folder")

    def expired(*_, **__):
        raise PermissionError("The provided token has expired.")

    for method in ("info", "cat_file", "ls"):
        monkeypatch.setattr(folder.fs, method, expired)
    for look in (folder.exists, folder.entries, lambda: folder.read("checkpoint.json")):
        with pytest.raises(PermissionError, match="expired"):
            look()


def test_chains_that_end_in_a_local_path(tmp_path):
    (tmp_path / "x.csv").write_text("a,b\n1,2\n3,4\n")
    shutil.make_archive(tmp_path / "a", "zip", tmp_path, "x.csv")
    for url in (f"zip://x.csv::{tmp_path}/a.zip", f"simplecache::{tmp_path}/x.csv"):
        assert dc.open(url).n_rows == 2
