"""Sharpening with a finer image of the same ground. Tensors are (1, rows, columns, channels)."""
