"""The plan of a study and the jobs that carry it out."""
