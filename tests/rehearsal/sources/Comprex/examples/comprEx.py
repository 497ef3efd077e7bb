import gaspiEx  # noqa: F401
