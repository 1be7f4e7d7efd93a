"""Scripted example sessions on the sample study."""
