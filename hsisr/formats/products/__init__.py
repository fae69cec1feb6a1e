"""Providers' products. Each has one module, which says what its files mean."""
