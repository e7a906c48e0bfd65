"""The working set, the screen outside it, and the loss's quadratic model on it."""
