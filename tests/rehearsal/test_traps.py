"""Each stand-in has the traps of upstream's source, so its rehearsal fails without the recipe's edits."""

import json
import shutil

import pytest

from archstack.model.repository import own_easyconfigs
from tests.rehearsal import GPU_TARGET, TARGET
from tests.support import succeeded

APOLLO, RAJA = "Apollo/2.0.0-GCC-12.3.0", "RAJA/0.14.0-GCC-12.3.0-Apollo"


@pytest.mark.parametrize(
    ("easystack", "module", "file", "phrase"),
    [
        ("apollo", APOLLO, "src/models/impl/DecisionTreeImpl.cpp", "period failed"),
        ("apollo", RAJA, "include/RAJA/pattern/forall.hpp", "EventProxy"),
        ("apollo", RAJA, "tpl/camp/include/camp/resource/host.hpp", "runtime_error"),
        ("comprex", "GPI-2/1.5.1-GCC-12.3.0-ethernet", "Makefile.am", "rsync"),
        ("comprex", "GaspiCxx/1.1.0-GCC-12.3.0-ethernet", "CMakeLists.txt", "version.in"),
    ],
)
@pytest.mark.thorough
def test_without_its_edit_the_build_fails(rehearsal, request, easystack, module, file, phrase):
    if phrase == "rsync" and shutil.which("rsync"):
        pytest.skip("this trap catches only a host without rsync")
    request.getfixturevalue(easystack)
    assert phrase in rehearsal.failure(module, REHEARSAL_WITHOUT_EDITS_OF=file)[1]


@pytest.mark.parametrize(
    ("easystack", "module", "file", "user", "phrase"),
    [
        ("apollo", APOLLO, "src/Region.cpp", RAJA, "decision-tree failed"),
        (
            "lattice",
            "QUDA/1.1.0.4597-gompi-2023a-CUDA-12.1.1",
            "lib/targets/hip/target_hip.cmake",
            "tmLQCD/6.1.0-gompi-2023a-QUDA-CUDA-12.1.1",
            "hipfft",
        ),
    ],
)
@pytest.mark.thorough
def test_without_its_edit_the_build_of_its_user_fails(rehearsal, request, easystack, module, file, user, phrase):
    request.getfixturevalue(easystack)
    target, variables = (GPU_TARGET, rehearsal.gpu_node) if "CUDA" in module else (TARGET, {})
    rebuild = ([f"{module.replace('/', '-')}.eb"], "--rebuild", "--target", target)
    rehearsal.built(*rebuild, ARCHSTACK_OFFLINE="1", REHEARSAL_WITHOUT_EDITS_OF=file, **variables)
    try:
        assert phrase in rehearsal.failure(user, target, **variables)[1]
    finally:
        rehearsal.built(*rebuild, ARCHSTACK_OFFLINE="1", **variables)


def test_every_recipe_from_source_fits_its_stand_in_even_those_for_amd(rehearsal, sc22, apollo, comprex, lattice):
    recipes = [path for path in own_easyconfigs() if any(name in path.read_text() for name in ("rocm", "rompi"))]
    names = [path.name for path in recipes]
    names += [job["easyconfig"] for job in rehearsal.jobs.values() if job["easyconfig"] in map(str, own_easyconfigs())]
    environment = {**rehearsal.environment, "ARCHSTACK_OFFLINE": "1"}
    result = succeeded(
        rehearsal.stack.archstack("sources check", rehearsal.easystack(names), "--json", env=environment)
    )
    tried = {survey["module"]: survey["tried"] for survey in json.loads(result.stdout)["recipes"]}
    assert tried["QUDA/1.1.0.4597-rompi-2025a"]["CMake options"] > 20
    assert tried["LULESH-Enzyme/2.0-clfork-2023a-sc22"]["make targets"] == 16
    assert tried["RAJA/0.14.0-rocm-compilers-19.0.0-ROCm-6.4.1-Apollo"]["source edits"] == 3
