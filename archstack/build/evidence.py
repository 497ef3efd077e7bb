"""How far each recipe has been proved, from the records that builds and dry runs left in evidence/."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from archstack.build.names import default_easystacks, requests_for
from archstack.build.resolution import resolve
from archstack.eb.recipe import Recipe
from archstack.errors import InputError
from archstack.model import resources
from archstack.model.repository import find_recipe, repositories
from archstack.model.trees import accelerator_name, family_of_tree
from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Stack
from archstack.stack.records import Record, Source

FORMAT = 1
LEVELS = ("resolved", "rehearsed", "compiled", "tested")  # weakest first
# A run counts for as long as these are unchanged. The hooks are left out: every recipe's tests exercise them.
PROVED_INPUTS = ("recipe", "patches", "sources", "easyblock")


@dataclass(frozen=True)
class Run:
    level: str
    target: str  # a CPU family, and the accelerator if there was one
    note: str
    inputs: dict[str, str]
    unlocked_sources: list[Source] = field(default_factory=list)  # what was used that the recipe does not pin

    @classmethod
    def of_record(cls, record: Record) -> Run:
        family, accelerator = family_of_tree(record.tree), accelerator_name(record.tree)
        inputs = {name: record.inputs.get(name, "") for name in PROVED_INPUTS}
        unlocked = [source for source in record.sources if not source.is_locked]
        return cls(record.evidence, f"{family}/{accelerator}".rstrip("/"), record.remarks, inputs, unlocked)

    @classmethod
    def of_dry_run(cls, recipe: Recipe, target: str) -> Run:
        return cls("resolved", target, "", {name: recipe.digests[name] for name in PROVED_INPUTS})

    def proves(self, recipe: Recipe) -> bool:
        return all(self.inputs.get(name) == recipe.digests[name] for name in PROVED_INPUTS)


@dataclass(frozen=True)
class Ledger:
    """A folder with one file for each easyconfig."""

    folder: Path

    def runs(self, recipe: Recipe) -> list[Run]:
        """Return the runs of the recipe as it is now, strongest first."""
        path = self._file(recipe)
        if not path.exists():
            return []
        try:
            content = json.loads(path.read_text(encoding="utf-8-sig"))
            if content["format"] > FORMAT:
                raise InputError(f"{path} has format {content['format']}, from a later archstack. Upgrade archstack.")
            runs = [
                Run(**{**run, "unlocked_sources": [Source(**source) for source in run["unlocked_sources"]]})
                for run in content["runs"]
            ]
            return sorted((run for run in runs if run.proves(recipe)), key=_rank)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path} is no evidence record ({error}). Restore it, or delete it.") from error

    def level(self, recipe: Recipe) -> str | None:
        return next((run.level for run in self.runs(recipe)), None)

    def add(self, recipe: Recipe, run: Run) -> None:
        """Record a run. It replaces a run of the same kind, and those of the recipe's earlier versions."""
        kept = [each for each in self.runs(recipe) if _rank(each) != _rank(run)]
        content = {"format": FORMAT, "runs": [asdict(each) for each in sorted([*kept, run], key=_rank)]}
        try:
            write_atomically(self._file(recipe), json.dumps(content, indent=1) + "\n")
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}. Choose another with --in.") from error

    def easybuilds_recipes(self) -> list[str]:
        """Return the file names of EasyBuild's own recipes that have a record here."""
        names = (f"{path.stem}.eb" for path in self.folder.glob("*.json"))
        return [name for name in names if find_recipe(name, resources.easybuilds_recipe_folders())]

    def _file(self, recipe: Recipe) -> Path:
        return self.folder / f"{Path(recipe.path).stem}.json"


def _rank(run: Run) -> tuple[int, str, str]:
    return -LEVELS.index(run.level), run.target, run.note


def recipes_to_prove(stack: Stack, further: Iterable[str] = ()) -> list[Recipe]:
    """Return the repository's own recipes, the others that its easystacks name, and these further ones."""
    names = {path.name for path in repositories()[0].recipes()}
    names.update(request.easyconfig for name in (*default_easystacks(), *further) for request in requests_for(name))
    resolution = resolve(stack, sorted(names), ())
    return [resolution.recipes[module] for module in resolution.requested]
