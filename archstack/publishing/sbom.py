"""A CycloneDX bill of materials."""

from typing import Any

from archstack import __version__
from archstack.stack.records import Record


def bill_of_materials(records: list[Record]) -> dict[str, Any]:
    """It has no time and no serial number, so that packing again gives the same bytes."""
    packed = {record.module for record in records}
    # Those in another tarball are named, and described there.
    others = sorted({module for record in records for module in record.dependencies} - packed)
    tool = {"type": "application", "name": "archstack", "version": __version__}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"tools": {"components": [tool]}},
        "components": [*map(_described, records), *map(_named, others)],
        "dependencies": [{"ref": record.module, "dependsOn": sorted(record.dependencies)} for record in records],
    }


def _named(module: str) -> dict[str, Any]:
    name, _, version = module.partition("/")
    return {"type": "application", "bom-ref": module, "name": name, "version": version.lstrip(".")}


def _described(record: Record) -> dict[str, Any]:
    sources = []
    for source in record.sources:
        sources.append({"type": "file", "name": source.name, "hashes": [{"alg": "SHA-256", "content": source.sha256}]})
        if source.commit:
            sources[-1]["version"] = source.commit
    properties = {"key": record.key, "tree": record.tree, "flags": record.inputs.get("flags", "")}
    origin = {"prebuilt-by": record.prebuilt_by, "glibc-floor": record.glibc_floor, "glibc-needed": record.glibc_needed}
    properties |= {name: value for name, value in origin.items() if value}
    is_known = record.spdx_license not in (None, "NOASSERTION")
    return {
        **_named(record.module),
        "licenses": [{"expression": record.spdx_license}] if is_known else [],
        "pedigree": {"ancestors": sources},
        "properties": [{"name": f"archstack:{name}", "value": value} for name, value in properties.items()],
    }
