"""Label maps and geometry to numbers. No torch."""
