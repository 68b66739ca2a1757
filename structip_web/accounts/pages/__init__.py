"""Server-rendered account pages."""
