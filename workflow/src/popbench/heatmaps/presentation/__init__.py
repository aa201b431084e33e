"""A map's scores as pictures and sentences."""
