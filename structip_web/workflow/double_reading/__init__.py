"""Blind double reading: the readers' copies, their comparison and adjudication."""
