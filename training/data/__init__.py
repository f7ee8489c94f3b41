"""Collecting drives, and loading them as labelled, augmented frames.

Imports `monitor` and what is below it, and nothing else of `training`.
"""
