"""The release of hsisr, which outputs record in their provenance."""

__version__ = "0.2.0"
