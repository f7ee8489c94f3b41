"""One call for each command, with its options, its guards and its result. `steerwatch` offers the common ones by name.

`arguments` and `options` say and check what the calls take, and `result` is the base of what they give.
May import everything but `commands` and `cli`. The window and the explainers are imported only when they are asked for.
"""
