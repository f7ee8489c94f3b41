"""Explain the steering on a frame.

`frames` poses it as a problem about one network, the `witness`, at a `radius`. `explainer` applies a method and puts
the result into words, and `store` keeps it with the run. Imports the engine of `explain`, and `monitor`.
"""
