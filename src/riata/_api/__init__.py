"""The public functions. Each checks its input, builds a problem, runs it and wraps the fits."""
