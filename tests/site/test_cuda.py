"""A module loads the CUDA that it depends on, wherever that CUDA can be loaded."""

import pytest

from archstack.plumbing.files import remove_tree
from tests.support import succeeded, write_recipe

ON_A_GPU = {"ARCHSTACK_ACCELERATOR_TARGET_OVERRIDE": "accel/nvidia/cc80", "ARCHSTACK_OVERRIDE_GPU_CHECK": "1"}


@pytest.mark.parametrize("is_in_two_parts", [True, False])
def test_a_module_loads_its_cuda_unless_the_site_lacks_the_toolkit(stack, tmp_path, is_in_two_parts):
    toolkit = stack.layout.injected_software("x86_64") / "CUDA/1.0"
    if is_in_two_parts:
        succeeded(stack.archstack("init"))
        (toolkit / "bin").mkdir(parents=True)
    # EasyBuild refuses a CUDA without this program.
    write_recipe(tmp_path, "CUDA", "postinstallcmds = ['echo : | install -D /dev/stdin %(installdir)s/bin/cuobjdump']")
    recipe = write_recipe(tmp_path, "Jit", "dependencies = [('CUDA', '1.0')]\nhost_code_only = True")
    stack.build(recipe, "--target=generic/cc80", "--accept-eula-for=CUDA")

    def loaded():
        return succeeded(stack.run("echo $LOADEDMODULES", modules=["Jit"], env=ON_A_GPU)).stdout.strip()

    assert loaded() == "CUDA/1.0:Jit/1.0"
    if is_in_two_parts:
        remove_tree(toolkit)
        assert loaded() == "Jit/1.0"
