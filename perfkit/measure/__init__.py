"""The experiments, and the one resumable sweep that runs them."""
