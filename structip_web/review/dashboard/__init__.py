"""Effort metrics, their rollups and the dashboard's queries."""
