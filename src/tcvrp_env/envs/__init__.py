"""Gymnasium's single and vector interfaces, both over `slots.Slots`."""
