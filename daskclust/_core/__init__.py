"""Blocks, statistics and the driver that runs algorithms over them."""
