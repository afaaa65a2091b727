"""Indices that judge a clustering."""

from ._fuzzy import partition_coefficient, partition_entropy, xie_beni

__all__ = ["partition_coefficient", "partition_entropy", "xie_beni"]
