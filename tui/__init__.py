"""Screens that draw the core's state and send it intents."""
