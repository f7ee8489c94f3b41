"""Training the obstacle detector on made-up things that are painted into ordinary frames.

`things` has their shapes, `placing` their places, `painting` draws them, `labels` says what each cell should report,
and `examples` puts those together. Imports the embedded simulator's rasteriser, `training.data` and
the modules of `training` that both networks share.
"""
