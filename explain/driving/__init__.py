"""Explain the steering on logged frames. `runs` chooses them, and `live` does so during a drive.

`frames` poses a frame as a problem about one network, the `witness`. `explainer` applies a method and puts the result
into words, and `store` keeps it with the run. Imports the rest of `explain` except `concepts`, and `monitor`.
"""
