"""The release of hsisr, which outputs record in their provenance."""

__version__ = "0.1.0"
