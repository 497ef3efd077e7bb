"""Tell EasyBuild which GPU the target has."""

from easybuild.tools.config import update_build_option

from archstack.eb import placement


def set_capabilities() -> None:
    accelerator = placement.trees().target.accelerator
    if accelerator and accelerator.vendor == "nvidia":
        number = accelerator.name.removeprefix("cc")
        update_build_option("cuda_compute_capabilities", [f"{number[:-1]}.{number[-1]}"])
    elif accelerator:
        update_build_option("amdgcn_capabilities", [accelerator.name])
