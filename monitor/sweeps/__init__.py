"""Many episodes under many conditions, driven by worker processes and safe to interrupt."""
