"""What a safety engineer asks of many episodes.

Up to what value is it safe: `boundary`, by the `ladder`. What makes it fail: `search`, with its `optimiser` and its
groups of `failures`, and `factors` among the values drawn. Is it better than the other: `comparison`.
Imports `sweeps`, `safety` and the rest of `monitor`, `scenarios` and root modules.
"""
