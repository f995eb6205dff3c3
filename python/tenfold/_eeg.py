"""Time-frequency tensors and reports."""

__all__: list[str] = []
