"""The scikit-learn classes: they check parameters, run an algorithm and keep its results."""
