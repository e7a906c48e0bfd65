"""The storage of X, behind one interface."""
