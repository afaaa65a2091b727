apiVersion: v2
name: daskclust
description: A Dask cluster for daskclust, or one `daskclust fit` on its own cluster. Needs the Dask operator.
version: 0.1.0
appVersion: 0.1.0
