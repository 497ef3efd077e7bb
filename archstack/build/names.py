"""Turn the names on a command line into easyconfigs."""

from pathlib import Path

from archstack import resources
from archstack.build.easystack import Request, read_easystack
from archstack.errors import InputError, did_you_mean


def easystacks() -> dict[str, Path]:
    """The quick ones come first: their recipe is the one that a software's bare name means."""
    paths = sorted(resources.EASYSTACKS.glob("*.yml"), key=lambda path: (not path.stem.startswith("quick"), path.stem))
    return {path.stem: path for path in paths}


def own_easyconfigs() -> list[Path]:
    return sorted(resources.EASYCONFIGS.glob("*/*/*.eb"))


def lmod_easyconfig() -> Path:
    return max(resources.EASYCONFIGS.glob("l/Lmod/*.eb"))


def requests_for(name: str) -> list[Request]:
    """`name` is an easystack, by name or path; an easyconfig, by file name or path; or the name of a software."""
    if name.endswith((".yml", ".yaml")):
        return read_easystack(Path(name))
    if name.endswith(".eb"):
        return [Request.for_file(name, Path())]
    if easystack := easystacks().get(name.lower()):
        return read_easystack(easystack)
    candidates = [path.name for path in own_easyconfigs() if path.parent.name.lower() == name.lower()]
    if not candidates:
        software = sorted({path.parent.name for path in own_easyconfigs()})
        raise InputError(
            f"Unknown name {name!r}.{did_you_mean(name, [*easystacks(), *software])} "
            f"Give an easystack ({', '.join(easystacks())}), a software ({', '.join(software)}), or a .eb or .yml file."
        )
    if len(candidates) == 1:
        return [Request(candidates[0])]
    for easystack in easystacks().values():
        if listed := [request for request in read_easystack(easystack) if request.easyconfig in candidates]:
            return listed
    raise InputError(f"{name} has several recipes. Name one of them: {', '.join(candidates)}.")
