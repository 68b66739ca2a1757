"""Exports cells and cases as karyograms, PDF reports, tables and data sets."""
