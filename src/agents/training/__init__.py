"""Training: settings, the update, the loop around it, and the run's folder."""
