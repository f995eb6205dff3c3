"""PCA, ICA and MWCA."""

__all__: list[str] = []
