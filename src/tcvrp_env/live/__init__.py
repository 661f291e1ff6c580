"""`LiveVRPTW-v0`: all vehicles drive at once, while orders appear."""
