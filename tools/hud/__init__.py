"""The window: a live drive with a person at the keys (`cockpit`), or a logged one (`player`, `video`).

The only package that imports pygame. Imports `monitor` and what is below it.
"""
