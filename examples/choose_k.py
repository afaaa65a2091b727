"""Standardise iris, fit k = 2 to 20, and compare what four indices prefer."""

from matplotlib import pyplot
from sklearn.datasets import load_iris

import daskclust as dc

iris = load_iris(as_frame=True)
estimator = dc.KMeans(scale="standard", n_init=5, random_state=0)
choice = dc.select_k(estimator, iris.data, range(2, 21), criterion="silhouette", y=iris.target)

indices = ["dunn", "silhouette", "adjusted_rand", "variation_of_information"]
print(choice.table[["k", *indices]].round(3).to_string(index=False))
figure, axes = pyplot.subplots(2, 2, figsize=(10, 7), layout="constrained")
for index, ax in zip(indices, axes.flat):
    dc.plot.selection(choice, index, ax=ax)
figure.savefig("choose_k.png")
