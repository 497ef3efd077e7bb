"""How far each recipe has been proved, from the records that builds and dry runs left in evidence/."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from archstack.build.lookup import default_easystacks, requests_for
from archstack.build.resolution import resolve
from archstack.eb.recipe import Recipe
from archstack.errors import trying_to
from archstack.model import resources
from archstack.model.repository import find_recipe, repositories
from archstack.model.trees import accelerator_name, family_of_tree
from archstack.plumbing import stored
from archstack.stack.layout import Stack
from archstack.stack.records import KEY_SCHEME, Record, Source, key_of

FORMAT = 2
LEVELS = ("resolved", "rehearsed", "compiled", "tested")  # weakest first
# A run counts while these and the checks are unchanged. The hooks are left out: every recipe's tests exercise them.
PROVED_INPUTS = ("recipe", "patches", "sources", "easyblock")


@dataclass(frozen=True)
class Run:
    level: str
    target: str  # a CPU family, and the accelerator if there was one
    note: str
    inputs: dict[str, str]
    unlocked_sources: list[Source] = field(default_factory=list)  # what was used that the recipe does not pin
    scheme: int = 1  # of keys, which its inputs are made as

    @classmethod
    def of_record(cls, record: Record) -> Run:
        family, accelerator = family_of_tree(record.tree), accelerator_name(record.tree)
        inputs = {name: record.inputs.get(name, "") for name in PROVED_INPUTS}
        if record.scheme > 1:
            inputs["checks"] = key_of(record.checks or {})
        unlocked = [source for source in record.sources if not source.is_locked]
        return cls(
            record.evidence, f"{family}/{accelerator}".rstrip("/"), record.remarks, inputs, unlocked, record.scheme
        )

    @classmethod
    def of_dry_run(cls, recipe: Recipe, target: str) -> Run:
        return cls("resolved", target, "", _inputs_to_prove(recipe), [], KEY_SCHEME)

    def proves(self, recipe: Recipe) -> bool:
        if self.scheme == 1:
            return self.inputs == {name: recipe.digests.of_bytes[name] for name in PROVED_INPUTS}
        return self.inputs == _inputs_to_prove(recipe)


@dataclass(frozen=True)
class Ledger:
    """A folder with one file for each easyconfig."""

    folder: Path

    def runs(self, recipe: Recipe) -> list[Run]:
        """Return the runs of the recipe as it is now, strongest first."""
        remedy = "Restore this evidence record, or delete it."
        runs = stored.read(self._file(recipe), FORMAT, lambda file: stored.checked_as(list[Run])(file["runs"]), remedy)
        return sorted((run for run in runs or () if run.proves(recipe)), key=_rank)

    def level(self, recipe: Recipe) -> str | None:
        return next((run.level for run in self.runs(recipe)), None)

    def add(self, recipe: Recipe, run: Run) -> None:
        """Record a run. It replaces a run of the same kind, and those of the recipe's earlier versions."""
        kept = [each for each in self.runs(recipe) if _rank(each) != _rank(run)]
        content = {"runs": [asdict(each) for each in sorted([*kept, run], key=_rank)]}
        with trying_to(f"write to {self.folder}", "Choose another with --in."):
            stored.write(self._file(recipe), FORMAT, content)

    def easybuilds_recipes(self) -> list[str]:
        """Return the file names of EasyBuild's own recipes that have a record here."""
        names = (f"{path.stem}.eb" for path in self.folder.glob("*.json"))
        return [name for name in names if find_recipe(name, resources.easybuilds_recipe_folders())]

    def _file(self, recipe: Recipe) -> Path:
        return self.folder / f"{Path(recipe.path).stem}.json"


def _inputs_to_prove(recipe: Recipe) -> dict[str, str]:
    digests = recipe.digests
    return {**{name: digests.of_build[name] for name in PROVED_INPUTS}, "checks": key_of(digests.of_checks)}


def _rank(run: Run) -> tuple[int, str, str]:
    return -LEVELS.index(run.level), run.target, run.note


def recipes_to_prove(stack: Stack, further: Iterable[str] = ()) -> list[Recipe]:
    """Return the repository's own recipes, the others that its easystacks name, and these further ones."""
    names = {path.name for path in repositories()[0].recipes()}
    names.update(request.easyconfig for name in (*default_easystacks(), *further) for request in requests_for(name))
    resolution = resolve(stack, sorted(names), ())
    return [resolution.recipes[module] for module in resolution.requested]
