"""Short logical rules for what a network does, in concepts that people know (Ferreira et al., KR 2022).

`labels` says what was true, `mapping` networks read that from `activations`, and `induction` finds the smallest theory
of each of the `targets`. `driving` does all this for runs, and `table` for a user's CSV file.
Imports `explain.solver`, `monitor`, `scenarios` and `controllers`.
"""
