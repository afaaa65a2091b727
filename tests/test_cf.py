"""Rasters are decoded as the CF conventions define, the same by path and by object."""

import shutil

import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import daskclust as dc

pytestmark = pytest.mark.filterwarnings(
    "ignore:Skipped", "ignore:Consolidated metadata", "ignore::xarray.SerializationWarning"
)
DIMS = ("y", "x", "band")


def rows(data, **options):
    return dc.open(data, **options).to_dask_array().compute()


@st.composite
def stored_variables(draw):
    """Stored values, their attributes, and which of them are missing for reasons that xarray does not know."""
    dtype = np.dtype(draw(st.sampled_from(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"])))
    rng, attributes, true_type = np.random.default_rng(draw(st.integers(0, 99))), {}, dtype
    if dtype.kind == "f":
        values = rng.normal(0, 100, (3, 4, 2)).astype(dtype)
    else:
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (3, 4, 2), dtype, endpoint=True)
        if draw(st.booleans()):
            attributes["_Unsigned"] = "true" if dtype.kind == "i" else "false"
            true_type = np.dtype(f"{'u' if dtype.kind == 'i' else 'i'}{dtype.itemsize}")
    true_values, missing = values.view(true_type), np.zeros(values.shape, bool)
    options = {"scale_factor": [0.01, -2.5], "add_offset": [0.0, 273.15], "_FillValue": [values.flat[0]]}
    if "_Unsigned" not in attributes:  # xarray does not reinterpret this one.
        options["missing_value"] = [values.flat[1].item()]
    if attributes.get("_Unsigned") == "false":  # xarray overflows on a fill value past 127.
        del options["_FillValue"]
    attributes |= {name: draw(st.sampled_from(each)) for name, each in options.items() if draw(st.booleans())}
    if draw(st.booleans()):
        attributes["nodata"] = values.flat[2].item()
        missing |= values == values.flat[2]
    low, high = (values.flat[i] for i in np.argsort(true_values, axis=None)[[3, -4]])
    limits = draw(st.sampled_from([(), ("valid_min",), ("valid_max",), ("valid_range",)]))
    for name in limits:
        attributes[name] = {"valid_min": low.item(), "valid_max": high.item()}.get(name, [low.item(), high.item()])
        missing |= (name != "valid_max") & (true_values < low.view(true_type))
        missing |= (name != "valid_min") & (true_values > high.view(true_type))
    return values, attributes, missing


@settings(max_examples=120)
@given(stored_variables(), st.sampled_from([2, 3]))
def test_our_decoder_is_xarrays_by_path_and_by_object(tmp_path_factory, variable, zarr_format):
    values, attributes, missing = variable
    folder = tmp_path_factory.mktemp("cube")
    stored = xr.Dataset({"v": (DIMS, values, attributes)})
    path = folder / "cube.zarr"
    if "missing_value" in attributes:  # xarray refuses to write two different markers.
        stored.v.attrs.pop("missing_value")
    stored.to_zarr(path, zarr_format=zarr_format, consolidated=False)
    if "missing_value" in attributes:
        stored.v.attrs["missing_value"] = zarr.open_array(path / "v").attrs["missing_value"] = attributes[
            "missing_value"
        ]
    shutil.copytree(path / "v", folder / "lone.zarr")
    decoded = xr.open_zarr(path, consolidated=False)
    wanted = np.where(missing, np.nan, decoded.v.values).reshape(-1, 2)
    raw = xr.open_zarr(path, consolidated=False, mask_and_scale=False)
    for data in (path, path / "v", folder / "lone.zarr", stored, raw, decoded, decoded.v.compute()):
        np.testing.assert_allclose(rows(data), wanted, rtol=1e-6)


def test_nodata_as_an_argument_is_a_stored_number(tmp_path):
    values = np.arange(24, dtype="i2").reshape(3, 4, 2)
    xr.Dataset({"v": (DIMS, values, {"scale_factor": 0.1, "add_offset": 5.0})}).to_zarr(tmp_path)
    for data in (tmp_path, xr.open_zarr(tmp_path)):
        assert np.flatnonzero(np.isnan(rows(data, nodata=[3, 7]))).tolist() == [3, 7]


def test_a_range_in_unpacked_units():
    attributes = {"scale_factor": 0.01, "add_offset": 270.0, "valid_range": [269.95, 270.05]}
    stored = xr.DataArray(np.arange(-12, 12, dtype="i2").reshape(3, 4, 2), dims=DIMS, attrs=attributes)
    for data in (stored, xr.decode_cf(stored.to_dataset(name="v"))):
        assert np.flatnonzero(np.isfinite(rows(data))).tolist() == list(range(7, 18))


def test_unsigned_variables_among_others():
    counts = np.array([[1, 40_000]], "u2")
    cube = xr.Dataset({"a": (("y", "x"), counts.view("i2"), {"_Unsigned": "true"}), "b": (("y", "x"), [[0.5, -1]])})
    for data in (cube, cube.chunk()):
        np.testing.assert_array_equal(rows(data), [[1, 0.5], [40_000, -1]])


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_stale_consolidated_metadata_hides_no_rows(tmp_path, zarr_format):
    xr.Dataset({"v": (("row", "feature"), np.ones((4, 2)))}).to_zarr(tmp_path, zarr_format=zarr_format)
    stale = zarr.open_group(tmp_path)
    zarr.open_array(tmp_path / "v").append(np.ones((4, 2)))
    for data in (tmp_path, tmp_path / "v", stale, stale["v"]):
        assert dc.open(data).shape == (8, 2)


@pytest.mark.parametrize(
    "time",
    [
        {"units": "days since 2001-01-01", "calendar": "noleap"},
        {"units": "months since 1960-01-01"},
        {"units": "days since 2016-12-19", "_FillValue": np.nan},
    ],
)
def test_any_calendar_with_bounds_and_flags_beside(tmp_path, time):
    values, dims = np.random.default_rng(0).normal(size=(3, 2, 5)), ("time", "lat", "lon")
    cube = xr.Dataset(
        {
            "tas": (dims, values),
            "pr": (dims, values + 1),
            "quality": (dims, np.ones(values.shape, "u1"), {"flag_values": [0, 1], "flag_meanings": "bad good"}),
            "seen": (dims, values, {"units": "hours since 2000-01-01"}),
            "edges": (("lat", "two"), np.zeros((2, 2))),
        },
        {"time": ("time", [0.0, 1.0, 2.0], time), "lat": ("lat", [0, 1], {"bounds": "edges"})},
    )
    cube.to_zarr(tmp_path / "in")
    for data in (cube, tmp_path / "in"):
        assert sorted(dc.open(data).feature_names) == ["pr", "tas"]
        assert dc.open(data, variable="tas", feature_dim="time").shape == (10, 3)
    dc.write_labels(dc.KMeans(2).fit(tmp_path / "in"), tmp_path / "in", tmp_path / "out")
    stored = [xr.open_zarr(tmp_path / name, decode_times=False).time for name in ("in", "out")]
    xr.testing.assert_identical(*stored)


def test_bounds_beside_a_flat_variable():
    cube = xr.Dataset({"v": (("lat", "band"), np.ones((4, 3))), "lat_bnds": (("lat", "bnds"), np.zeros((4, 2)))})
    assert dc.open(cube).shape == (4, 3)


def test_times_name_the_features_alike(tmp_path):
    times = np.array(["2020-01-01", "2020-06-01"], "datetime64[ns]")
    xr.DataArray(np.ones((2, 3)), {"time": times}, ("time", "x"), "v").to_zarr(tmp_path)
    by_path, by_object = (dc.open(data, feature_dim="time") for data in (tmp_path, xr.open_zarr(tmp_path)))
    assert by_path.feature_names == by_object.feature_names


def test_every_coordinate_system_reaches_the_labels(tmp_path):
    attributes = {"grid_mapping": "osgb: x y wgs84: lat", "spatial:transform": [10, 0, 0, 0, -10, 0]}
    cube = xr.Dataset(
        {
            "v": (DIMS, np.arange(24.0).reshape(3, 4, 2), attributes),
            "osgb": ((), 0, {"grid_mapping_name": "transverse_mercator"}),
            "wgs84": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
        },
        {"x": range(4), "y": range(3), "lat": (("y", "x"), np.ones((3, 4)))},
    )
    cube.to_zarr(tmp_path / "in")
    for data in (cube, tmp_path / "in"):
        dc.write_labels(dc.KMeans(2).fit(data), data, tmp_path / "out", overwrite=True)
        labels = xr.open_zarr(tmp_path / "out").cluster
        assert attributes.items() <= labels.attrs.items()
        assert (labels.osgb.attrs, labels.wgs84.attrs) == (cube.osgb.attrs, cube.wgs84.attrs)


@pytest.mark.parametrize(
    ("attributes", "valid"),
    [
        ({"scale_factor": 0.25, "add_offset": 270.0, "valid_range": [269.0, 271.0]}, range(8, 17)),
        ({"scale_factor": 1e-5, "valid_range": [-4.0, 4.0]}, range(8, 17)),  # No int16 unpacks to 4.
    ],
)
def test_a_range_of_whole_floats(attributes, valid):
    stored = xr.DataArray(np.arange(-12, 12, dtype="i2").reshape(3, 4, 2), dims=DIMS, attrs=attributes)
    for data in (stored, xr.decode_cf(stored.to_dataset(name="v"))):
        assert np.flatnonzero(np.isfinite(rows(data))).tolist() == list(valid)


def test_a_range_that_outlived_its_packing_is_refused():
    attributes = {"scale_factor": 0.02, "valid_range": np.array([7500, 65535], "u2")}
    stored = xr.Dataset({"v": (DIMS, np.full((3, 4, 2), 15_000, "u2"), attributes)})
    decoded = xr.decode_cf(stored).v
    with pytest.raises(dc.DataError, match="may be that of packed numbers"):
        dc.open(decoded.where(decoded > 0))
