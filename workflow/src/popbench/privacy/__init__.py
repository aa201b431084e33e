"""Budgets, neighbours, ledgers, noise, guarantees and the running total."""
