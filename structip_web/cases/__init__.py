"""Models for cases, items and files, and their access rules."""
