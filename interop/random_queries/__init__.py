"""Seeded random queries over small tables, and the engines that answer them."""
