"""From failing cases to findings: group them, confirm one of each group, shrink it, and find its cause."""
