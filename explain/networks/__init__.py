"""The form of network that attacks and proofs read (`network`), and reading it from ONNX (`onnx_file`).

`packing` and `passes` run it in compiled single precision; `precise` in double precision or in fractions.
Imports `controllers.nn` and root modules, and nothing else of `explain`.
"""
