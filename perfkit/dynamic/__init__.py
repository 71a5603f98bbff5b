"""The cost of dynamic shapes, and bucket planning."""
