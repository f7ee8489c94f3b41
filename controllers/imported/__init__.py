"""A user's own steering network in a model: its ONNX graph or function, what it takes and gives, and its posterior.

Imports `controllers.nn`, `controllers.posteriors`, the modules beside this package, and root modules.
"""
