"""Find the audience of an installation, from its record, today's recipe, what it was built with, and the site."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from archstack.model.audience import ANYONE, SITE, RecipeText, Restriction, decision_on, in_words, narrowest
from archstack.model.repository import file_name_of, find_recipe
from archstack.stack.graph import Installed
from archstack.stack.layout import Tree
from archstack.stack.records import Record

# By the module that each comes from, which is the installation's own or one that it was built with.
Restrictions = dict[str, Restriction]


def audience_of(restrictions: Restrictions) -> str:
    return narrowest(each.audience for each in restrictions.values())


def audience_of_record(record: Record) -> str:
    """Return the audience that a build had when it was made."""
    return narrowest(audience for audience, _ in (record.restrictions or {}).values())


def explained(module: str, restrictions: Restrictions) -> str:
    """Return a clause that says who may have the module, and why."""
    audience = audience_of(restrictions)
    deciding = [origin for origin, each in restrictions.items() if each.audience == audience] or list(restrictions)
    if module in deciding:
        return f"{restrictions[module].reason}, so it is only for {in_words(audience)}"
    return f"it was built with {deciding[0]}, so it is only for {in_words(audience)}"


@dataclass
class Audiences:
    installed: Installed  # the trees that a build sees
    recipe_folders: Sequence[Path]
    decisions: Mapping[str, str]  # the table [audiences] of the site's repository
    _found: dict[str, Restrictions] = field(default_factory=dict)

    def of(self, module: str) -> Restrictions:
        """Return all that restricts an installed module."""
        if module not in self._found:
            # Damaged records may form a loop.
            self._found[module] = {}
            self._found[module] = self.decided(module, self._undecided(module))
        return self._found[module]

    def decided(self, module: str, restrictions: Restrictions) -> Restrictions:
        """Return the restrictions, with the site's word in place of those on which it has one."""
        result = dict(restrictions)
        for origin in {module, *restrictions}:
            decision = decision_on(origin, self.decisions)
            if decision == ANYONE:
                result.pop(origin, None)
            elif decision:
                result[origin] = Restriction(decision, "archstack.toml says so")
        return result

    def _undecided(self, module: str) -> Restrictions:
        installation = self.installed.loaded(module)
        if not (installation and (record := installation.record)):
            return {module: Restriction(SITE, "its record is missing")}
        found = {origin: Restriction(*pair) for origin, pair in (record.restrictions or {}).items()}
        if record.restrictions is None:
            _add(found, module, _of_earlier_release(installation.tree, record))
        if recipe := self._recipe(module, record.recipe_file):
            _add(found, module, recipe.restriction())
        for dependency in record.dependencies:
            for origin, restriction in self._of_dependency(dependency, record).items():
                _add(found, origin, restriction)
        return found

    def _of_dependency(self, module: str, dependant: Record) -> Restrictions:
        """Return what restricts a dependency, which may have been cleaned away."""
        if self.installed.loaded(module):
            return self.of(module)
        found: Restrictions = {}
        if recipe := self._recipe(module):
            _add(found, module, recipe.restriction())
        elif dependant.restrictions is None:
            found[module] = Restriction(SITE, "its record is missing")
        return self.decided(module, found)

    def _recipe(self, module: str, named_file: str | None = None) -> RecipeText | None:
        if named_file and Path(named_file).is_file():
            return RecipeText(Path(named_file))
        path = find_recipe(file_name_of(module), self.recipe_folders)
        if not path:
            return None
        return RecipeText(path)


def _add(restrictions: Restrictions, module: str, new: Restriction | None) -> None:
    """Keep the stricter of the module's restriction and a new one."""
    if new is None:
        return
    old = restrictions.get(module, new)
    audience = narrowest([old.audience, new.audience])
    restrictions[module] = old if audience == old.audience else Restriction(audience, new.reason)


def _of_earlier_release(tree: Tree, record: Record) -> Restriction | None:
    """Return the restriction of a build whose record has none, by the copy of its recipe that EasyBuild keeps."""
    settled = {"publishable": None if record.publishable else False, "spdx_license": record.spdx_license}
    copy = tree.record_file(record.module).with_name(file_name_of(record.module))
    # Our own CUDA keeps out of its installation what NVIDIA does not let anyone pass on.
    if record.module.startswith("CUDA/") and record.module.endswith("-prebuilt"):
        return None
    if copy.exists():
        return RecipeText(copy).restriction(settled, is_copy=True)
    if not record.publishable or record.spdx_license == "NONE" or record.module.startswith("CUDA/"):
        return Restriction(SITE, "it may not be redistributed")
    return None
