"""Hooks that build a recipe from the source that sources.toml names for it."""

from pathlib import Path
from typing import Any

from easybuild.framework.easyblock import EasyBlock
from easybuild.framework.easyconfig.easyconfig import EasyConfig
from easybuild.toolchains.linalg import flexiblas
from easybuild.toolchains.linalg.flexiblas import FlexiBLAS
from easybuild.toolchains.linalg.openblas import OpenBLAS

from archstack.eb import placement
from scripts.registries import configure_logs
from scripts.registries.table import UNSERVED, Entry, entry_for

# By FlexiBLAS's version: that of the OpenBLAS behind it.
OPENBLAS_OF_FLEXIBLAS = {"3.4.5": "0.3.29"}


def start_hook() -> None:
    """Make the toolchains that stand on FlexiBLAS take OpenBLAS."""
    for part in ("BLAS", "LAPACK"):
        for name in ("MODULE_NAME", "FAMILY", "INCLUDE_DIR"):
            setattr(FlexiBLAS, f"{part}_{name}", getattr(OpenBLAS, f"{part}_{name}"))
    FlexiBLAS.BLAS_LIB = FlexiBLAS.BLAS_LIB_MT = OpenBLAS.BLAS_LIB
    # Nothing may link these directly, and it would ask the program `flexiblas` for them.
    flexiblas.det_flexiblas_backend_libs = list


def parse_hook(easyconfig: EasyConfig) -> None:
    adapt_dependencies(easyconfig)
    if entry := entry_for(easyconfig.path or ""):
        easyconfig["builddependencies"] = [_replaced(each, entry) for each in easyconfig["builddependencies"]]
        easyconfig["exts_list"] = _extensions(easyconfig["exts_list"], entry)
        # An easyblock may read these as soon as it is made.
        for name, value in entry.set.items():
            easyconfig[name] = value
        for name, text in entry.prepend.items():
            easyconfig[name] = f"{text} {easyconfig.get(name, '')}"
        for name, text in entry.append.items():
            easyconfig[name] = f"{easyconfig.get(name, '')} {text}"


def _replaced(dependency: tuple[Any, ...], entry: Entry) -> tuple[Any, ...]:
    name, toolchain = dependency[0], dependency[3:]
    return (name, *entry.instead[name], *toolchain) if name in entry.instead else dependency


def _extensions(listed: list[Any], entry: Entry) -> list[Any]:
    kept = []
    for extension in listed:
        name = extension[0]
        if name in entry.extensions:
            kept.append((name, extension[1], {**extension[2], **entry.extensions[name]}))
        elif name not in entry.without_extensions:
            kept.append(extension)
    return kept


def adapt_dependencies(easyconfig: EasyConfig) -> None:
    """Leave out what no registry serves, and add the tools that Debian's archive needs."""
    served = []
    for dependency in easyconfig["dependencies"]:
        if dependency[0] == "FlexiBLAS" and dependency[1] in OPENBLAS_OF_FLEXIBLAS:
            served.append(("OpenBLAS", OPENBLAS_OF_FLEXIBLAS[dependency[1]], *dependency[2:]))
        elif dependency[0] not in UNSERVED:
            served.append(dependency)
    easyconfig["dependencies"] = served
    if entry := entry_for(easyconfig.path or ""):
        easyconfig["builddependencies"] = [*easyconfig["builddependencies"], *map(tuple, entry.tools)]


def pre_fetch_hook(app: EasyBlock) -> None:
    entry = entry_for(app.cfg.path)
    if not entry:
        return
    recipe = Path(app.cfg.path).read_text()
    if entry.changes_software or any(checksum not in recipe for checksum in entry.debian.values()):
        app.substitute_for_source = entry.source
    else:
        app.origin_of_source = entry.source
    with app.cfg.disable_templating():
        # EasyBuild keeps a parsed recipe, with these changes, for its next use.
        if entry.debian and app.cfg["sources"][0] not in list(entry.debian):
            _change_recipe(app.cfg, entry)


def _change_recipe(easyconfig: EasyConfig, entry: Entry) -> None:
    _, *other_sources = easyconfig["sources"]
    checksums = easyconfig["checksums"]
    kept_patches, kept_checksums = [], checksums[1 : 1 + len(other_sources)]
    for number, patch in enumerate(easyconfig["patches"], start=1 + len(other_sources)):
        if easyconfig.resolve_template(_file_of(patch)) not in entry.without_patches:
            kept_patches.append(patch)
            kept_checksums.append(checksums[number])
    easyconfig["sources"] = [*entry.debian, *other_sources]
    easyconfig["patches"] = kept_patches
    easyconfig["checksums"] = [*entry.debian.values(), *kept_checksums]


def _file_of(patch: Any) -> Any:
    return patch if isinstance(patch, str) else patch[0]


def post_configure_hook(app: EasyBlock) -> None:
    """Keep what the configure step found, since the build folder is deleted."""
    if entry_for(app.cfg.path) and hasattr(app, "builddir") and not app.dry_run:
        configure_logs.save(Path(app.builddir), placement.stack(), Path(app.cfg.path).stem)
