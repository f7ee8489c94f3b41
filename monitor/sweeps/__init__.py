"""Many episodes under many conditions, driven by worker processes and safe to interrupt.

`plan` says what to drive and `schedule` what is next. `pool` hands `jobs` to workers, here (`process`) or on a Dask
`cluster`, each of which runs `worker`. `sweep` writes what comes back to the run that `store` keeps.

Imports the rest of `monitor`, `controllers`, `scenarios` and root modules.
"""
