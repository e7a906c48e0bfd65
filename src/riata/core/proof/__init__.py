"""The duality gap, with rounding counted."""
