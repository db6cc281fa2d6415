"""What every job keeps in its output folder, and the one rule by which it may replace it."""
