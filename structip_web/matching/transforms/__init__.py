"""Geometric transforms and their estimation from point pairs."""
