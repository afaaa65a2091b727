"""What earlier releases stored must still open. Add files to `stored/` for a new version, and never change those."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from helpers import reference_data

import daskclust as dc
from daskclust._core import archive

STORED = Path(__file__).parent / "stored"
X = reference_data("iris")[0]


@pytest.mark.parametrize("name", dc.ESTIMATORS)
def test_models_of_format_1(name):
    model, wanted = dc.load(STORED / f"1/{name}.npz"), json.loads((STORED / "1/expected.json").read_text())[name]
    assert "".join(map(str, model.predict(X))) == wanted["labels"]
    assert model.score(X) == pytest.approx(wanted["score"])


def test_a_checkpoint_of_format_1_keeps_its_seed(tmp_path):
    checkpoint = shutil.copytree(STORED / "1/checkpoint", tmp_path / "checkpoint")
    seed = json.loads((checkpoint / "checkpoint.json").read_text())["seed"]
    with pytest.raises(dc.CheckpointError, match="other parameters"):
        dc.KMeans(4).fit(X, checkpoint=checkpoint)
    model = dc.KMeans(3).fit(X, checkpoint=checkpoint)
    assert (model.seed_, model.inertia_) == (seed, pytest.approx(78.85144))


def test_passes_of_format_1_are_not_taken_on_trust(tmp_path):
    checkpoint = shutil.copytree(STORED / "1/checkpoint", tmp_path / "checkpoint")
    assert dc.KMeans(3).fit(2 * X, checkpoint=checkpoint).inertia_ == pytest.approx(4 * 78.85144)


def test_a_checkpoint_of_format_2_is_replayed(tmp_path):
    checkpoint = shutil.copytree(STORED / "2/checkpoint", tmp_path / "checkpoint")
    before = {file: file.stat().st_mtime_ns for file in checkpoint.iterdir()}
    model = dc.KMeans(3).fit(X, checkpoint=checkpoint)
    assert model.seed_ == json.loads((checkpoint / "checkpoint.json").read_text())["seed"]
    assert {file: file.stat().st_mtime_ns for file in checkpoint.iterdir()} == before
    assert model.inertia_ == pytest.approx(78.85144)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["labels.parquet", "labels.zarr"])
def test_stored_labels_are_read_and_known_as_ours(version, name, tmp_path):
    path = shutil.copytree(STORED / str(version) / name, tmp_path / name)
    labels = pd.read_parquet(path).cluster if name.endswith("parquet") else zarr.open_array(path)[:]
    assert "".join(map(str, labels)) == json.loads((STORED / "1/expected.json").read_text())["KMeans"]["labels"]
    dc.write_labels(dc.KMeans(1).fit(X), X, path, overwrite=True)
    assert not zarr.open_array(path)[:].any()


def test_newer_and_damaged_models_are_refused(tmp_path):
    whole = (STORED / "1/KMeans.npz").read_bytes()
    files = {
        "newer": archive.dumps(archive.loads(whole) | {"format": 2}),
        "truncated": whole[:-50],
        "damaged": archive.dumps([np.ones(2)]),
    }
    for problem, content in files.items():
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(dc.DataError, match=f"is {problem}"):
            dc.load(tmp_path / "model")


@pytest.mark.parametrize("name", dc.ESTIMATORS)
def test_a_model_whose_results_do_not_fit_together_is_refused(name, tmp_path):
    stored = archive.loads((STORED / f"1/{name}.npz").read_bytes())
    fitted = stored["fitted"]
    used = [key for key in ("scaled_centers_", "cluster_centers_", "whitening_", "anchors_") if key in fitted]
    for key in used:
        changes = [fitted[key] * np.nan, fitted[key][:-1], fitted[key][:, :-1], None]
        for damaged in [*(fitted | {key: change} for change in changes), {k: v for k, v in fitted.items() if k != key}]:
            (tmp_path / "model").write_bytes(archive.dumps(stored | {"fitted": damaged}))
            with pytest.raises(dc.DataError, match=rf"^[^\n]*is damaged[^\n]*{key}[^\n]*$"):
                dc.load(tmp_path / "model")


@pytest.mark.parametrize("name", dc.ESTIMATORS)
def test_a_model_that_holds_rows_is_private(name, tmp_path):
    getattr(dc, name)(3, random_state=0).fit(X).save(tmp_path / "model")
    (tmp_path / "plain").touch()
    holds_rows = name in ("KMedoids", "AgglomerativeClustering", "MiniBatchKMeans")
    assert (tmp_path / "model").stat().st_mode == (0o100600 if holds_rows else (tmp_path / "plain").stat().st_mode)
