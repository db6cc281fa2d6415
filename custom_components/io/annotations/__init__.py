"""Other people's label files to the project's classes."""
