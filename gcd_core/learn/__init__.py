"""The only code that uses torch."""
