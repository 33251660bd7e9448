"""Lowerings to Relax ops, by family."""
