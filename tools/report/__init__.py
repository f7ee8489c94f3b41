"""The report: one HTML file that needs nothing else.

`page` puts it together. It reads only runs, evidence, and the explanations and theories stored with a run.
Imports `monitor`, `explain`'s stores and `safety_text`.
"""
