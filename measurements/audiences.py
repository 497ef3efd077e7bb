"""How many of EasyBuild's own recipes are for anyone, for the site and for a group, and why.

Usage: .venv/bin/python -m measurements.audiences
"""

from collections import Counter

from archstack.model import resources
from archstack.model.audience import ANYONE, RecipeText, Restriction


def main() -> None:
    recipes: Counter[Restriction] = Counter()
    software: dict[Restriction, set[str]] = {}
    for path in resources.easybuilds_recipe_folders()[0].glob("?/*/*.eb"):
        restriction = RecipeText(path).restriction() or Restriction(ANYONE, "")
        recipes[restriction] += 1
        software.setdefault(restriction, set()).add(path.parent.name)
    for restriction, count in recipes.most_common():
        names = sorted(software[restriction])
        print(f"{count:6} recipes of {len(names):4} packages: {' '.join(restriction)}")
        if restriction.audience != ANYONE:
            print(f"       {', '.join(names)}")


if __name__ == "__main__":
    main()
