"""From many episodes to a probability of safety with a stated error.

`sources` loads runs and files as `evidence`, `repeats` counts each episode once, `stopping` says when there are enough,
and `estimates` gives the figures and the verdict. Imports the readers of runs in `monitor`, and the layers below it.
"""
