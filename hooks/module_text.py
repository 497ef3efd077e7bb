"""Let a recipe's description and messages hold any text."""

from pathlib import Path

from easybuild.framework.easyblock import EasyBlock


def allow_any_text(app: EasyBlock) -> None:
    """Choose brackets for Lua's long strings that the recipe does not contain. EasyBuild refuses a text that does."""
    text, signs = Path(app.cfg.path).read_text(errors="replace"), "=="
    while f"[{signs}" in text or f"]{signs}" in text:
        signs += "="
    app.module_generator.START_STR, app.module_generator.END_STR = f"[{signs}[", f"]{signs}]"
