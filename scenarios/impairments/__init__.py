"""Camera faults, painted on the images of any simulator. Training must neither import nor imitate them.

They import nothing else of `scenarios`. Sizes are shares of the image's width, so any camera suffers alike.
"""
