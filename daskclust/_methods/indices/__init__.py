"""Indices of a clustering. Their statistics find each row's cluster, 0 to k - 1, in the extra `CLUSTER`."""
