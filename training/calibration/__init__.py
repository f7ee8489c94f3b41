"""Setting a model's thresholds from nominal driving, by conformal prediction.

Imports `training.data`, `monitor` and what is below it. It needs no torch.
"""
