"""Proved explanations, feature scores and concept theories."""
