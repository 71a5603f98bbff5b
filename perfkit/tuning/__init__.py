"""The cost of tuning, timing strategies and their replay."""
