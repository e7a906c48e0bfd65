"""Timings: `suite` for asv, and scripts that compare riata with its peers."""
