"""Helpers that every Django app uses. This package imports none of the apps."""
