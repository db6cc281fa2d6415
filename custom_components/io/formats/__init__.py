"""One module a file format: bytes to an array with its geometry."""
