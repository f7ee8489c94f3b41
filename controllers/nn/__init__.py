"""Networks as plain arrays (`layers`), and the ways to run them.

`layers` runs them in numpy, `runtime` in ONNX Runtime and `torch_layers` in torch; `intervals` bounds them.
Imports nothing else of the project. Only `torch_layers` imports torch, and nothing that drives imports it.
"""
