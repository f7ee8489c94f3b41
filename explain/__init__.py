"""Why a network decides as it does: proved explanations, relevance scores and concept theories.

A `problem` is explained by `ore` (optimal robust explanations) or, over a `bayesian` network, by `bore`. Those stand on
`search`, which stands on `verify`, which reads `networks`. `scores` (LRP, IG, SHAP) and `covering` prove nothing.
`driving` applies all these to a frame's steering, `warnings` to what raised a warning, `runs` and `live` to whole logs,
`cases` to ONNX files and `text` to sentences; `concepts` induces rules.
Imports `monitor`, `scenarios`, `controllers` and root modules; never `training` or `tools`.
"""
