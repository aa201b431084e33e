"""Budgets, ledgers, guarantees, noise and audits."""
