"""Supervision: the audit log, review flags and the dashboard."""
