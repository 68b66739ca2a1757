"""Bounding boxes, masks and medial axes."""
