"""What each notebook computes: its inputs read, its tables and its answer."""
