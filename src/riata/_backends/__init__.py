"""The ways to solve a problem. Each fit ends in the core's certificate."""
