"""What people use: the `library` of calls, the `commands` made from them, the `hud` and the `report`.

May import every other package. Nothing else imports this one.
"""
