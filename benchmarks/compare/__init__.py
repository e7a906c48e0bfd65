"""riata beside its peers, at equal accuracy. See docs/performance.md."""
