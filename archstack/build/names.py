"""Turn the names on a command line into easyconfigs."""

from pathlib import Path

from archstack.build import generations
from archstack.build.easystack import Request, read_easystack
from archstack.errors import InputError, did_you_mean
from archstack.model import resources
from archstack.model.repository import Repository, own_easyconfigs, repositories, software_of
from archstack.stack.base import DEFAULT_GENERATION, EASYSTACK_PREFIX


def easystacks() -> dict[str, Path]:
    """Map the easystacks' names to their files. The first that lists a software says what its bare name means."""
    found: dict[str, Path] = {}
    for repository in repositories():
        for path in sorted(repository.easystacks(), key=lambda path: (not path.stem.startswith("quick"), path.stem)):
            found.setdefault(path.stem.lower(), path)
    return found


def default_easystacks() -> list[str]:
    """Return what a command means when it is given no name: the site's easystacks, or else archstack's."""
    folder = repositories()[0].folder
    # A base is only there to build others on.
    return [
        name
        for name, path in easystacks().items()
        if path.parents[1] == folder and not (folder == resources.SHARE and name.startswith(EASYSTACK_PREFIX))
    ]


def lmod_easyconfig() -> Path:
    return max(resources.EASYCONFIGS.glob("l/Lmod/*.eb"))


def requests_for(name: str, generation: str = DEFAULT_GENERATION) -> list[Request]:
    """Return the recipes that a name stands for.

    `name` is an easystack, by name or path; an easyconfig, by file name or path; a software; or a module.
    """
    if name.lower().endswith((".yml", ".yaml")):
        return read_easystack(Path(name))
    if name.endswith(".eb"):
        return [Request.for_file(name, Path())]
    if easystack := easystacks().get(name.lower()):
        return read_easystack(easystack)
    if own := _own_requests(name):
        return own
    if file_name := generations.recipe_for(name, generation):
        return [Request(file_name, is_chosen=True)]
    software, _, version = name.partition("/")
    if files := [path.name for path in own_easyconfigs() if version and software_of(path).lower() == software.lower()]:
        raise InputError(f"{software} has no recipe of version {version!r}. Name one of these: {', '.join(files)}.")
    own_software = sorted({software_of(path) for path in own_easyconfigs()})
    suggestion = did_you_mean(software, [*easystacks(), *own_software]) or did_you_mean(
        software, generations.software_folders()
    )
    raise InputError(
        f"Unknown name {name!r}.{suggestion} Give an easystack ({', '.join(easystacks())}), a .eb or .yml file, "
        "or a software such as zlib or zlib/1.2.13. `archstack search WORD` finds recipes."
    )


def _own_requests(name: str) -> list[Request]:
    """Return the recipes for a software or a module, from the first repository that has any."""
    candidates = next(filter(None, (_file_names(name, repository) for repository in repositories())), [])
    if len(candidates) <= 1:
        return [Request(candidate) for candidate in candidates]
    for easystack in easystacks().values():
        if listed := [request for request in read_easystack(easystack) if request.easyconfig in candidates]:
            return listed
    raise InputError(f"{name} has several recipes. Name one of them: {', '.join(candidates)}.")


def _file_names(name: str, repository: Repository) -> list[str]:
    software, _, version = name.partition("/")
    paths = [path for path in repository.recipes() if software_of(path).lower() == software.lower()]
    exact = [path.name for path in paths if not version or path.stem == f"{software_of(path)}-{version}"]
    return exact or [path.name for path in paths if path.stem.startswith(f"{software_of(path)}-{version}-")]
