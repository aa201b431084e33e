"""How far a private map can be trusted."""
