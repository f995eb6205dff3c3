"""CP and tensor algebra."""

__all__: list[str] = []
