"""Find the published modules that a pull request's archstack.toml lists as removed."""

from pathlib import Path

from archstack.errors import InputError
from archstack.model.repository import SETTINGS_FILE
from archstack.model.repository_file import read_settings
from archstack.publishing import unpublishing
from archstack.publishing.manifest import MODULE
from archstack.publishing.revision import Revision
from bot.results import Problem, Result


def plan_removals(checkout: Path, published: Revision, version: str, result: Result) -> None:
    """Note what a deploy would unpublish, or why it must not."""
    path = checkout / SETTINGS_FILE
    # This runs outside the sandbox, where a link could lead to the bot's own files.
    if path.is_symlink() or not path.is_file():
        return
    try:
        listed = [module for module in read_settings(path).modules.removed if MODULE.fullmatch(module)]
    except InputError as error:
        result.problems.append(Problem.clipped("plan", str(error).replace(f"{checkout}/", "")))
        return
    places = unpublishing.places_of(published, version, listed)
    rebuilt = {row.module for row in result.rows}
    for module in sorted(rebuilt.intersection(listed)):
        message = "It is listed as removed, but would be built. Take it out of the easystacks and of other recipes."
        result.problems.append(Problem.clipped("plan", message, (), module))
    needing = unpublishing.dependants_of(published, places, rebuilt)
    if needing:
        message = "This software needs what is listed as removed. List it too, or rebuild it on something else."
        result.problems.append(Problem.clipped("plan", message, list(map(str, needing))))
    for place in places:
        result.removes.setdefault(place.module, []).append(place.tree)
