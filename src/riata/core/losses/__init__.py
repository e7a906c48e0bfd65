"""The losses other than least squares."""
