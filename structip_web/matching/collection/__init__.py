"""Landmarking of a collection of specimens from finished examples. See docs/collections.md."""
