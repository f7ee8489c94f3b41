"""Files of trajectories as evidence: steerwatch's own exports (`exported`), and other people's tables (`imported`).

`table` gathers rows into episodes, `stated` reads what they say of their end, and `centreline` and `corridor` measure
them against a road. Imports the rest of `safety` except `sources`, `monitor.tabular`, and what `safety` may.
"""
