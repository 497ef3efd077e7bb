"""A CycloneDX bill of materials."""

from typing import Any

from archstack import __version__
from archstack.stack.graph import Installation, Installed
from archstack.stack.records import Record


def bill_of_materials(records: list[Record]) -> dict[str, Any]:
    """Return the bill of a tarball."""
    packed = {record.module for record in records}
    # Those in another tarball are named, and described there.
    others = sorted({module for record in records for module in record.dependencies} - packed)
    needs = {record.module: record.dependencies for record in records}
    return _document([*map(_described, records), *map(_named, others)], needs)


def bill_of_stack(graph: Installed, installations: list[Installation]) -> dict[str, Any]:
    """Return the bill of those installations, with all that they need to run and all the packages inside them."""
    # Packing does without this library.
    from archstack.stack.packages import own_package, packages_in

    def reference(installation: Installation) -> str:
        return str(installation.place)

    components, needs = {}, {}
    for each in graph.with_needs(installations):
        own, inside = own_package(each), packages_in(each)
        described = _described(each.record) if each.record else _named(each.module)
        components[reference(each)] = {
            **described,
            "bom-ref": reference(each),
            "version": own.version,
            "purl": str(own),
        }
        # Beside the modules and not within them, since some scanners read only the top level.
        for package in inside:
            facts = {"name": package.name, "version": package.version or "", "purl": str(package)}
            components[str(package)] = {"type": "library", "bom-ref": str(package), **facts}
        needs[reference(each)] = [*map(reference, graph.needs_of(each)), *map(str, inside)]
    return _document([components[name] for name in sorted(components)], dict(sorted(needs.items())))


def _document(components: list[dict[str, Any]], needs: dict[str, list[str]]) -> dict[str, Any]:
    """Return a bill with no time and no serial number, so that the same software gives the same bytes."""
    tool = {"type": "application", "name": "archstack", "version": __version__}
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {"tools": {"components": [tool]}},
        "components": components,
        "dependencies": [{"ref": name, "dependsOn": sorted(needed)} for name, needed in needs.items()],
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
