"""Finding a bundle and running its config, in one process or several."""
