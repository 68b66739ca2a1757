"""The point set matching solver."""
