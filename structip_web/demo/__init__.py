"""A synthetic team and its history, created through the same functions as real work."""
