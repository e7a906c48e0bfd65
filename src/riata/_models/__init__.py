"""Families, penalties and options, as users name them."""
