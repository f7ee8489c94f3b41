"""The run log's machinery: recording steps, writing them, querying the file, and migrating older formats.

`monitor.logformat` defines what is stored, and `monitor.run.Run` reads it.
Imports `logformat`, `step`, `signals`, `controllers`, `scenarios` and root modules; never `run` or `loop`.
"""
