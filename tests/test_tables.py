from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import blobs, to_parquet
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import daskclust as dc

N = 36_000
X, TRUTH, _ = blobs(N, 3, 4, seed=3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(trip_id=np.arange(N)[::-1] * 1000, note="text")


@pytest.fixture(scope="module")
def expected():
    return dc.KMeans(4, random_state=0).fit(FRAME)


def files(path):
    return to_parquet(path / "in", FRAME, 12)


SOURCES = {
    "pandas": lambda path: FRAME,
    "arrow": lambda path: pa.concat_tables([pa.table(FRAME[:7]), pa.table(FRAME[7:])]),
    "dask": lambda path: dd.from_pandas(FRAME, npartitions=5),
    "dask-parquet": lambda path: dd.read_parquet(files(path))[["a", "b", "c", "trip_id"]],
    "dask-filtered": lambda path: dd.from_pandas(
        pd.concat([FRAME.assign(a=999.0), FRAME], ignore_index=True), npartitions=6
    ).query("a < 999"),
    "folder": files,
    "glob": lambda path: files(path) + "/part.*.parquet",
    "list": lambda path: [f"{files(path)}/part.{i}.parquet" for i in range(12)],
    "file": lambda path: to_parquet(path / "in", FRAME, row_group_size=1000) + "/part.0.parquet",
    "csv": lambda path: FRAME.to_csv(path / "in.csv", index=False) or path / "in.csv",
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_table_gives_the_same_result(name, tmp_path, expected):
    data = SOURCES[name](tmp_path)
    model = dc.KMeans(4, random_state=0).fit(data)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-10)
    np.testing.assert_array_equal(np.asarray(model.labels_), expected.labels_)
    np.testing.assert_allclose(np.asarray(model.transform(data)), expected.transform(X))
    np.testing.assert_array_equal(dc.open(data).to_dask_array().compute(), X)
    dc.write_labels(model, data, tmp_path / "labels")
    wanted = pd.DataFrame({"trip_id": FRAME.trip_id, "cluster": expected.labels_})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "labels"), wanted)
    pd.testing.assert_frame_equal(dd.read_parquet(tmp_path / "labels").compute().reset_index(drop=True), wanted)


def test_a_dask_frame_gives_a_series_on_its_index(expected, client):
    frame = dd.from_pandas(FRAME.set_axis(np.arange(N) * 3), npartitions=5)
    model = dc.KMeans(4, random_state=0).fit(frame, sample_weight=frame.a * 0 + 1)
    assert (type(model.labels_), model.labels_.divisions) == (dd.Series, frame.divisions)
    np.testing.assert_array_equal(frame.assign(cluster=model.labels_).compute().cluster, expected.labels_)
    assert model.transform(frame).compute().index.equals(frame.index.compute())


def test_the_choice_of_columns_is_shown(tmp_path):
    frame = FRAME.assign(ID=1, when=pd.Timestamp("2020-01-01"), flag=True).set_axis(
        pd.Index(np.arange(N) ** 2, name="n")
    )
    frame.to_parquet(tmp_path / "x.parquet")
    for data in (frame, tmp_path / "x.parquet"):
        dataset = dc.open(data)
        assert dataset.feature_names == ["a", "b", "c", "flag"]
        for line in ("(identifier): 'trip_id', 'ID'", "(text): 'note'", "(index): 'n'"):
            assert line in repr(dataset)


def test_types_and_order_may_differ_between_files(tmp_path):
    money = pa.array([Decimal("1.25"), None, Decimal("3.50")])
    first = pa.table(
        {
            "price": money,
            "count": pa.array([1, 2, None], pa.int8()),
            "flag": [True, False, True],
            "id": [1, 2, 3],
        }
    )
    second = pa.table({"id": pa.array([4, 5], pa.int32()), "flag": pa.nulls(2), "count": [1e10, 2.5], "price": [7, 8]})
    pq.write_table(first, tmp_path / "0.parquet")
    pq.write_table(second, tmp_path / "1.parquet")
    nan = np.nan
    wanted = [[1.25, 1, 1], [nan, 2, 0], [3.5, nan, 1], [7, 1e10, nan], [8, 2.5, nan]]
    np.testing.assert_array_equal(dc.open(tmp_path).to_dask_array(), wanted)
    nullable = first.to_pandas().astype({"count": "Int64", "flag": "boolean"})
    for data in (first, nullable):
        np.testing.assert_array_equal(dc.open(data).to_dask_array(), wanted[:3])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"a": [1.0]}, r"1\.parquet has no column 'b'"),
        ({"a": [1.0], "b": ["x"]}, r"'b' holds string in .*1\.parquet"),
    ],
)
def test_files_that_do_not_match(tmp_path, second, message):
    pq.write_table(pa.table({"a": [1.0], "b": [2.0]}), tmp_path / "0.parquet")
    pq.write_table(pa.table(second), tmp_path / "1.parquet")
    with pytest.raises(dc.DataError, match=message):
        dc.open(tmp_path)
    assert dc.open(tmp_path, columns=["a"]).n_rows == 2


def test_columns_are_matched_by_name(tmp_path, expected):
    shuffled = FRAME[["c", "note", "a", "b"]].assign(extra=1.0)
    for data in (shuffled, to_parquet(tmp_path, shuffled), dc.open(shuffled, columns=["c", "b", "a"])):
        np.testing.assert_array_equal(expected.predict(data), expected.labels_)
    with pytest.raises(dc.DataError, match="no column 'b'"):
        expected.predict(shuffled.drop(columns="b"))
    with pytest.raises(dc.DataError, match="'note' .* not numbers"):
        dc.open(FRAME, columns=["a", "note"])


def test_hive_keys_are_kept_as_they_were_and_litter_is_ignored(tmp_path, expected):
    keys = ["01", "nyc", "a%20b", "__HIVE_DEFAULT_PARTITION__"]
    for i, key in enumerate(keys):
        to_parquet(tmp_path / "in" / f"zone={key}", FRAME[i::4], 2)
    for name in ("_SUCCESS", ".part.0.parquet.crc", "_metadata", "README.md", "_temporary/0/part.parquet"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text("litter")
    pq.write_table(pa.table({"other": pa.array([], pa.int8())}), tmp_path / "in/empty.parquet")
    assert dc.open(tmp_path / "in").feature_names == ["a", "b", "c"]
    dc.write_labels(expected, tmp_path / "in", tmp_path / "out", keep=["trip_id", "zone"])
    joined = FRAME.merge(pd.read_parquet(tmp_path / "out"), on="trip_id", validate="1:1")
    np.testing.assert_array_equal(joined.cluster, expected.labels_)
    assert list(joined.zone.fillna("null")) == ["01", "nyc", "a b", "null"] * (N // 4)


def vectors(kind, rows):
    return pa.table({"doc_id": range(len(rows)), "embedding": pa.array(rows, kind)})


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float64()), pa.list_(pa.float16(), 3)], ids=str
)
def test_vector_columns(tmp_path, kind):
    rows = list(X[:3000].astype(kind.value_type.to_pandas_dtype()))
    rows[0], rows[2500] = None, rows[2500] * 0
    table = vectors(kind, rows)
    expected = dc.KMeans(4, metric="cosine", random_state=0).fit_predict(rows[1:2500] + rows[2501:])
    for data in (table, table.to_pandas(), to_parquet(tmp_path, table, 3)):
        with pytest.warns(dc.ClusteringWarning, match="Skipped 2 rows"):
            labels = np.asarray(dc.KMeans(4, metric="cosine", random_state=0).fit(data).labels_)
        assert list(np.flatnonzero(labels < 0)) == [0, 2500]
        np.testing.assert_array_equal(labels[labels >= 0], expected)


@pytest.mark.parametrize("row", [0, 2345])
def test_a_vector_of_the_wrong_length_is_named(tmp_path, row, client):
    rows = list(X[:3000])
    rows[row] = rows[row][:2]
    with pytest.raises(dc.DataError, match=rf"Row {row} of column 'embedding' in .*part\.{row // 1000}\.parquet has 2"):
        dc.KMeans(4).fit(to_parquet(tmp_path, vectors(pa.list_(pa.float64()), rows), 3))


def test_damaged_files_are_named(tmp_path):
    folder = to_parquet(tmp_path, FRAME, 3)
    file = tmp_path / "part.1.parquet"
    whole = file.read_bytes()
    file.write_bytes(whole[:4] + bytes(2000) + whole[2004:])
    with pytest.raises(dc.DataError, match=r"part\.1\.parquet"):
        dc.KMeans(4).fit(folder)
    file.write_bytes(whole[:-100])
    with pytest.raises(dc.DataError, match=r"part\.1\.parquet"):
        dc.open(folder)


def test_one_huge_row_group_is_shared_out(tmp_path):
    values = np.random.default_rng(0).random((1_100_001, 2))
    path = to_parquet(tmp_path, pa.table({"a": values[:, 0], "b": values[:, 1]}), row_group_size=10**7)
    array = dc.open(path).to_dask_array()
    assert array.numblocks[0] > 1
    np.testing.assert_array_equal(array, values)


def every_form(frame, tmp_path):
    frame.to_parquet(tmp_path / "x.parquet")
    return frame, pa.table(frame), dd.from_pandas(frame, 2), tmp_path / "x.parquet"


def test_what_only_looks_like_a_number_is_no_feature(tmp_path):
    names = ["CustomerID", "customerId", "PULocationID", "order_id", "__index_level_0__", "Unnamed: 0"]
    frame = pd.DataFrame({name: range(4) for name in [*names, "order_no", "PAID", "grid"]}).assign(
        month=pd.period_range("2020-01", periods=4, freq="M"), store=pd.Categorical([3, 1, 1, 2])
    )
    for data in every_form(frame, tmp_path):
        assert dc.open(data).feature_names == ["order_no", "PAID", "grid"]


@pytest.mark.parametrize("dtype", [bool, "uint8", float])
def test_a_one_hot_column_is_no_identifier(tmp_path, dtype):
    frame = pd.get_dummies(pd.DataFrame({"user_id": range(4), "state": ["CA", "ID", "NY", "ID"]}), dtype=dtype)
    for data in every_form(frame, tmp_path):
        assert dc.open(data).feature_names == ["state_CA", "state_ID", "state_NY"]


def test_a_one_hot_column_in_a_pipeline():
    steps = make_pipeline(OneHotEncoder(sparse_output=False), StandardScaler(), dc.KMeans(3))
    steps.set_output(transform="pandas").fit(pd.DataFrame({"state": ["CA", "ID", "NY"] * 5}))
    assert list(steps[-1].feature_names_in_) == ["state_CA", "state_ID", "state_NY"]


def test_spark_vectors(tmp_path):
    fields = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    dense, sparse = {"type": 1, "values": [1, 2, 3]}, {"type": 0, "size": 3, "indices": [0, 2], "values": [4, 5]}
    rows = [dense, sparse, None, sparse | {"indices": [], "values": []}, dense, sparse]
    table = pa.table({"label": np.arange(6.0), "features": pa.array(rows, pa.struct(fields))})
    wanted = np.array([[1, 2, 3], [4, 0, 5], [np.nan] * 3, [0, 0, 0], [1, 2, 3], [4, 0, 5]])
    for data in (table, to_parquet(tmp_path, table, 2)):
        np.testing.assert_array_equal(dc.open(data).to_dask_array(), wanted)
    np.testing.assert_array_equal(dc.open(table[1:]).to_dask_array(), wanted[1:])
    with pytest.raises(dc.DataError, match="several Spark vectors: 'features', 'scaled'"):
        dc.open(table.append_column("scaled", table["features"]))
