"""How a network is run over a whole scan or photograph."""
