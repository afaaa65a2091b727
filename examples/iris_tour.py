"""Six views of iris: two dendrograms, the elbow, Voronoi cells and medoids, fuzzy memberships, and a mixture."""

from matplotlib import pyplot
from sklearn.datasets import load_iris

import daskclust as dc

iris = load_iris(as_frame=True).data
petals = iris[["petal length (cm)", "petal width (cm)"]]
figure, axes = pyplot.subplots(2, 3, figsize=(14, 8), layout="constrained")
ward, average, elbow, cells, fuzzy, ellipses = axes.flat

for linkage, ax in (("ward", ward), ("average", average)):
    tree = dc.AgglomerativeClustering(3, linkage=linkage).fit(iris)
    dc.plot.dendrogram(tree, most=30, ax=ax).set_title(f"{linkage.capitalize()} linkage", loc="left")

choice = dc.select_k(dc.KMeans(random_state=0), iris, range(1, 11), criterion="elbow")
dc.plot.elbow(choice, ax=elbow).set_title("Elbow", loc="left")

medoids = dc.KMedoids(3, random_state=0).fit(petals)
dc.plot.scatter(petals, medoids, ax=cells).set_title("Medoids and their Voronoi cells", loc="left")
print("The medoids are rows", medoids.medoid_indices_)

memberships = dc.FuzzyCMeans(3, random_state=0).fit(iris).predict_proba(iris)
dots = fuzzy.scatter(*petals.to_numpy().T, c=memberships.max(axis=1), s=22)
fuzzy.set(xlabel=petals.columns[0], ylabel=petals.columns[1])
fuzzy.set_title("Fuzzy c-means", loc="left")
figure.colorbar(dots, label="highest membership")

best = dc.select_mixture(iris, range(1, 6), random_state=0).best_estimator
title = f"Lowest BIC: {best.covariance_type}, {best.n_components} components"
dc.plot.scatter(iris, best, ax=ellipses).set_title(title, loc="left")
print(title)
figure.savefig("iris_tour.png", dpi=90)
