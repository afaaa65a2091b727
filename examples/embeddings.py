"""Cluster a Parquet column of float16 embeddings by cosine, and list the most typical documents.

The command line does the same: daskclust fit documents.parquet -k 5 --metric cosine --out run
"""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import daskclust as dc

# Make up some documents, whose vectors scatter around five topics.
rng = np.random.default_rng(0)
topics = np.array(["birds", "bread", "chess", "rivers", "trains"])
topic = rng.integers(5, size=20_000)
vectors = (rng.normal(size=(5, 96))[topic] + rng.normal(size=(len(topic), 96))).astype(np.float16)
embedding = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 96)
titles = [f"On {name}, part {i}" for i, name in enumerate(topics[topic])]
pq.write_table(pa.table({"doc_id": range(len(topic)), "title": titles, "embedding": embedding}), "documents.parquet")

documents = dc.open("documents.parquet", columns=["embedding"])
model = dc.KMeans(5, metric="cosine", random_state=0).fit(documents)
dc.write_labels(model, documents, "topics", overwrite=True)

print(dc.exemplars(model, documents, n=2, keep=["title"]))
