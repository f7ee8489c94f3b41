"""Is one set of features robust? `verifier` decides it, with the methods in the other files.

`attacks` look for counterexamples. `bounds` (alpha-beta-CROWN) and `relaxation` prove that there are none, and
`regions` settles what branching leaves by linear programs. Imports `explain.networks` and `explain.problem`.
"""
