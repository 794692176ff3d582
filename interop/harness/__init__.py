"""Starts the real servers that the interop suite and the benchmark run against."""
