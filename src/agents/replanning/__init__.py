"""Changing a plan while it is being driven."""
