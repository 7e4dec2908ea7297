"""Puts `tfner serve` under load on loopback."""
