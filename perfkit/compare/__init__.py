"""Statistics and verdicts for the regression gate."""
