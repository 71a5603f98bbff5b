"""Notebooks to HTML pages, and results to notebook output."""
