"""What people use: the `library` of calls, the `commands` that print their results, the `hud` and the `report`.

May import every other package. Nothing else imports this one.
"""
