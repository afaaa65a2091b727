"""Cluster the pixels of a Zarr cube, and write a label raster with the same coordinates and CRS.

The command line does the same: daskclust fit scene.zarr -k 4 --feature-dim band --out run
"""

import numpy as np
import xarray as xr

import daskclust as dc

# Make up a scene: four kinds of ground, in four uint16 bands, with a corner of nodata.
rng = np.random.default_rng(0)
y, x = np.ogrid[:600, :800]
ground = np.digitize(np.sin(x / 70) + np.cos(y / 50 + np.sin(x / 110) * 2), [-0.9, 0, 0.9])
spectra = np.array([[600, 500, 300, 200], [400, 700, 500, 3500], [900, 1300, 1500, 2400], [2000, 2200, 2400, 2700]])
bands = rng.normal(spectra.T[:, ground], 60).clip(1).astype(np.uint16) * (x + y > 150)
coords = {
    "band": ["blue", "green", "red", "nir"],
    "y": 5_000_000 - 10.0 * y.ravel(),
    "x": 400_000 + 10.0 * x.ravel(),
    "spatial_ref": ((), 0, {"crs_wkt": "EPSG:32633"}),
}
scene = xr.DataArray(bands, coords, ("band", "y", "x"), "reflectance", {"nodata": 0, "grid_mapping": "spatial_ref"})
scene.chunk({"band": 1, "y": 256, "x": 256}).to_zarr("scene.zarr", mode="w", consolidated=False)

pixels = dc.open("scene.zarr", feature_dim="band")
model = dc.KMeans(4, random_state=0).fit(pixels)
dc.write_labels(model, pixels, "land_cover.zarr", overwrite=True)

labels = xr.open_zarr("land_cover.zarr").cluster
print(labels)
dc.plot.label_map(labels).figure.savefig("land_cover.png")
