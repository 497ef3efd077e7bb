"""This site's EasyBuild hooks. They run beside archstack's."""


def module_write_hook(app: object, path: str, text: str) -> str:
    """Say in every module whom to ask."""
    return text + 'whatis("Support: ask the administrators of this cluster")\n'
