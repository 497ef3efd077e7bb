"""What a shell offers for the values of arguments and options."""

from archstack.model.repository import software_of
from archstack.model.targets import ACCELERATORS, CPUS


def recipe_names(incomplete: str) -> list[str]:
    from archstack.build.names import easystacks
    from archstack.model.repository import own_easyconfigs

    names = [*easystacks(), *sorted({software_of(path) for path in own_easyconfigs()})]
    return [name for name in names if name.startswith(incomplete)]


def target_names(incomplete: str) -> list[str]:
    paths = [*(cpu.path for cpu in CPUS), *(accelerator.path for accelerator in ACCELERATORS)]
    names = dict.fromkeys([*(path.rpartition("/")[2] for path in paths), *(cpu.path for cpu in CPUS)])
    return [name for name in names if name.startswith(incomplete)]
