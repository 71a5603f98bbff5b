"""Readers and writers: a module per format."""
