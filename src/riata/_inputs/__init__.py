"""Arrays, frames and labels as callers have them, checked and read once."""
