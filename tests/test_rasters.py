import json
import time

import dask
import dask.array as da
import numpy as np
import pytest
import rioxarray
import xarray as xr
import zarr
from helpers import blobs

import daskclust as dc

pytestmark = pytest.mark.filterwarnings("ignore:Skipped", "ignore:Consolidated metadata")

HEIGHT, WIDTH, BANDS = 300, 420, ["red", "green", "nir"]
PIXELS = (blobs(HEIGHT * WIDTH, 3, 4, seed=3)[0] * 100 + 5000).astype(np.uint16)
GAPS = np.arange(len(PIXELS)) // WIDTH < 20  # Whole rows of the image.
GAPS[::97] = True
PIXELS[GAPS, 1] = 0
CRS = {"crs_wkt": 'PROJCS["WGS 84 / UTM zone 33N"]', "GeoTransform": "0 10 0 0 0 -10"}


def cube():
    coords = {
        "band": BANDS,
        "y": -10.0 * np.arange(HEIGHT),
        "x": 10.0 * np.arange(WIDTH),
        "spatial_ref": ((), 0, CRS),
    }
    attributes = {"_FillValue": 0, "grid_mapping": "spatial_ref"}
    return xr.DataArray(PIXELS.T.reshape(3, HEIGHT, WIDTH), coords, ("band", "y", "x"), "image", attributes)


def by_variable():
    return xr.Dataset({band: cube().sel(band=band, drop=True) for band in BANDS})


def stored(path, data, zarr_format=3):
    data.chunk({dim: size for dim, size in {"band": 1, "y": 70, "x": 130}.items() if dim in data.dims}).to_zarr(
        path, zarr_format=zarr_format
    )
    return path


@pytest.fixture(scope="module")
def expected():
    with pytest.warns(dc.ClusteringWarning):
        return dc.KMeans(4, random_state=0).fit(np.where(GAPS[:, None], np.nan, PIXELS))


SOURCES = {
    "array": lambda path: cube(),
    "bands-last": lambda path: cube().transpose("y", "x", "band"),
    "lazy": lambda path: cube().chunk({"band": 1, "y": (7, 200, 93), "x": 100}),
    "variables": lambda path: by_variable(),
    "lazy-variables": lambda path: by_variable().chunk({"y": 100}),
    "decoded": lambda path: xr.open_zarr(stored(path, cube())),
    "unloaded": lambda path: xr.open_dataset(stored(path, cube()), engine="zarr").image,
    "zarr3": lambda path: dc.open(stored(path, cube()), variable="image", feature_dim="band"),
    "zarr2": lambda path: stored(path, cube(), 2),
    "zarr-member": lambda path: stored(path, cube()) / "image",
    "zarr-variables": lambda path: dc.open(stored(path, by_variable()), columns=BANDS),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_cube_gives_the_same_raster(name, tmp_path, expected):
    data = SOURCES[name](tmp_path / "in.zarr")
    model = dc.KMeans(4, random_state=0).fit(data)
    assert (list(model.feature_names_in_), model.n_rows_skipped_) == (BANDS, GAPS.sum())
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_)
    raster = expected.labels_.reshape(HEIGHT, WIDTH)
    np.testing.assert_array_equal(model.labels_, raster)
    assert model.transform(data).shape == (HEIGHT, WIDTH, 4)
    if isinstance(data, xr.DataArray | xr.Dataset):
        assert model.labels_.dims == ("y", "x")
        assert model.labels_.x.equals(cube().x)
    else:
        assert isinstance(model.labels_, da.Array)
    np.testing.assert_array_equal(dc.open(data).to_dask_array()[-500:, 0], PIXELS[-500:, 0])
    dc.write_labels(model, data, tmp_path / "out.zarr")
    written = xr.open_zarr(tmp_path / "out.zarr").cluster
    assert (written.dtype, written.attrs["grid_mapping"], written.spatial_ref.attrs) == (
        np.int32,
        "spatial_ref",
        CRS,
    )
    xr.testing.assert_equal(written, cube().isel(band=0, drop=True).copy(data=raster))


def test_time_is_rows_too(tmp_path, client):
    times = np.array(["2020-01-01", "2020-06-01"], "datetime64[ns]")
    series = xr.concat([cube(), cube().copy(data=cube().values[:, ::-1])], xr.Variable("time", times)).rename("image")
    path = stored(tmp_path / "in.zarr", series)
    model = dc.KMeans(4, random_state=0).fit(path)
    dc.write_labels(model, path, tmp_path / "out.zarr")
    written = xr.open_zarr(tmp_path / "out.zarr").cluster
    xr.testing.assert_equal(written, model.predict(series))
    np.testing.assert_array_equal(written[0], written[1, ::-1])
    np.testing.assert_array_equal(written.time, times)


def test_packed_values_are_decoded(tmp_path, expected):
    packed = cube().assign_attrs(scale_factor=1e-4, add_offset=-0.2)
    for data in (packed, stored(tmp_path, packed), xr.open_zarr(tmp_path)):
        centres = dc.KMeans(4, random_state=0).fit(data).cluster_centers_
        np.testing.assert_allclose(centres, expected.cluster_centers_ * 1e-4 - 0.2)


def test_nodata_by_attribute_or_argument(expected):
    bare = cube().drop_attrs()
    for data in (
        bare.assign_attrs(nodata=0),
        dc.open(bare, nodata=0),
        dc.open(bare.values, feature_dim=0, nodata=0),
    ):
        np.testing.assert_array_equal(np.ravel(expected.predict(data)), expected.labels_)


def test_bands_are_matched_by_name(tmp_path):
    model = dc.KMeans(4, random_state=0).fit(cube())
    for data in (
        cube().isel(band=[2, 0, 1]),
        by_variable().assign(extra=by_variable().red),
        stored(tmp_path, by_variable()),
    ):
        np.testing.assert_array_equal(model.predict(data), model.labels_)
    with pytest.raises(dc.DataError, match="no band 'nir'"):
        model.predict(cube().isel(band=[0, 1]))
    assert dc.open(cube(), columns=["nir", "red"]).feature_names == ["nir", "red"]


def test_weights_from_a_variable(tmp_path):
    area = xr.DataArray(np.linspace(1, 2, HEIGHT), dims="y")
    weights = area.broadcast_like(cube()[0]).transpose("y", "x")
    expected = dc.KMeans(4, random_state=0).fit(cube(), sample_weight=weights).cluster_sizes_
    data = cube().to_dataset().assign(area=area)
    for source in (data, stored(tmp_path, data)):
        np.testing.assert_allclose(
            dc.KMeans(4, random_state=0).fit(source, sample_weight="area").cluster_sizes_, expected
        )


def test_a_sharded_cube_without_names(tmp_path, expected):
    zarr.create_array(tmp_path / "in", data=cube().values, chunks=(1, 10, 20), shards=(3, 100, 200))
    dc.write_labels(expected, dc.open(tmp_path / "in", feature_dim=0, nodata=0), tmp_path / "out")
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "out").cluster.values.ravel(), expected.labels_)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (cube().rename(band="level"), {}, "Which of the dimensions 'level', 'y', 'x'"),
        (cube()[0], {}, "Which of the dimensions 'y', 'x'"),
        (cube(), {"feature_dim": "time"}, "no dimension 'time'"),
        (by_variable(), {"columns": ["red", "swir"]}, "no variable 'swir'"),
        (xr.Dataset({"a": cube(), "b": cube()}), {}, "several arrays"),
    ],
)
def test_ambiguous_cubes(data, options, message):
    with pytest.raises(dc.DataError, match=message):
        dc.open(data, **options)


def test_variables_by_path_are_in_the_order_of_their_names(tmp_path):
    names = [f"band{letter}" for letter in "hcafbged"]
    xr.Dataset({name: (("y", "x"), np.ones((3, 4))) for name in names}).to_zarr(tmp_path)
    assert [dc.open(tmp_path).feature_names for _ in range(5)] == [sorted(names)] * 5


@pytest.mark.parametrize("name", [".zarray", "zarr.json"])
def test_malformed_metadata(tmp_path, name):
    (tmp_path / name).write_text(json.dumps({"zarr_format": 2 if name == ".zarray" else 3, "node_type": "array"}))
    with pytest.raises(dc.DataError, match="Cannot read the Zarr metadata"):
        dc.open(tmp_path)


def test_a_reader_that_is_not_thread_safe_is_entered_by_one_thread():
    class Variable:
        shape, dtype, n_inside, most_inside = (400_000, 2), np.dtype(float), 0, 0

        def __getitem__(self, index):
            self.n_inside += 1
            time.sleep(0.01)
            self.most_inside = max(self.most_inside, self.n_inside)
            self.n_inside -= 1
            return np.broadcast_to(1.0, self.shape)[index]

    variable = Variable()
    with dask.config.set(num_workers=4):
        dask.compute(*(dc.open(variable).to_dask_array() for _ in range(4)))
    assert variable.most_inside == 1


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("by_band", [False, True])
def test_a_geotiff_that_rioxarray_has_not_loaded(tmp_path, by_band):
    values = np.arange(24.0).reshape(2, 3, 4)
    coords = {"band": [1, 2], "y": 10 - 2.0 * np.arange(3), "x": 5 + 2.0 * np.arange(4)}
    xr.DataArray(values, coords).rio.to_raster(tmp_path / "x.tif")
    with rioxarray.open_rasterio(tmp_path / "x.tif", band_as_variable=by_band) as image:
        np.testing.assert_array_equal(dc.open(image).to_dask_array(), values.reshape(2, -1).T)
