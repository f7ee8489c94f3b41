"""The built-in simulator: a bicycle model and a software camera."""
