"""Planners for `LiveVRPTW-v0`."""
