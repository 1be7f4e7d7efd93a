"""Whole jobs that draw on the other rooms: spot, check, verify, invite and init."""
