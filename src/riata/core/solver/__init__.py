"""The loops, from one sweep up to a whole path."""
