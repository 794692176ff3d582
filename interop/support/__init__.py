"""The clients, request builders and sample data that the interop tests share."""
