"""Data sets, synthetic scenes, losses and the trainer."""
