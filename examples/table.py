"""Cluster a hive-partitioned Parquet table, and write the labels beside its ids.

The command line does the same: daskclust fit trips -k 3 --scale standard --out run
"""

from decimal import Decimal

import numpy as np
import pandas as pd

import daskclust as dc

# Make up some trips: ids, text, a decimal, a nullable integer, and very different scales.
rng = np.random.default_rng(0)
kind = rng.integers(3, size=30_000)
km = rng.normal([2, 9, 30], [0.5, 1.5, 4], (len(kind), 3))[np.arange(len(kind)), kind]
pd.DataFrame(
    {
        "trip_id": rng.permutation(len(kind)),
        "month": rng.choice(["01", "02"], len(kind)),
        "driver": rng.choice(["day", "night"], len(kind)),
        "km": km,
        "seconds": pd.Series(km * 100 + rng.normal(300, 40, len(kind)))
        .round()
        .astype("Int32")
        .mask(rng.random(len(kind)) < 0.01),
        "fare": [Decimal(f"{fare:.2f}") for fare in 3 + 2 * km + rng.normal(0, 0.5, len(kind))],
    }
).to_parquet("trips", partition_cols=["month"], existing_data_behavior="delete_matching")

trips = dc.open("trips")
model = dc.KMeans(3, scale="standard", random_state=0).fit(trips)
dc.write_labels(model, trips, "trip_labels", keep=["trip_id", "month"], overwrite=True)

print(trips)
print(pd.DataFrame(model.cluster_centers_, columns=model.feature_names_in_).round(1))
print(pd.read_parquet("trip_labels").head())
