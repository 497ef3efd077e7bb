"""Each stand-in has the traps of upstream's source, so its rehearsal fails without the recipe's edits."""

import json
import shutil

import pytest

from archstack.model.repository import own_easyconfigs
from tests.rehearsal import TARGET, replace_in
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


def test_without_apollos_edit_the_build_of_raja_fails(apollo):
    rebuild = ([f"{APOLLO.replace('/', '-')}.eb"], "--rebuild", "--target", TARGET)
    apollo.built(*rebuild, ARCHSTACK_OFFLINE="1", REHEARSAL_WITHOUT_EDITS_OF="src/Region.cpp")
    try:
        assert "decision-tree failed" in apollo.failure(RAJA)[1]
    finally:
        apollo.built(*rebuild, ARCHSTACK_OFFLINE="1")


def mismatches(rehearsal, *names):
    """Map each recipe's module to what the source check finds."""
    environment = {**rehearsal.environment, "ARCHSTACK_OFFLINE": "1"}
    result = rehearsal.stack.archstack("sources check", *names, "--json", env=environment)
    return {survey["module"]: " ".join(survey["mismatches"]) for survey in json.loads(result.stdout)["recipes"]}


def test_qudas_edit_for_hip_does_not_stop_the_build_for_cuda(lattice):
    names = ["QUDA-1.1.0.4597-gompi-2023a-CUDA-12.1.1.eb", "QUDA-1.1.0.4597-rompi-2025a.eb"]
    with lattice.changed("QUDA-18bf43e.tar.gz", lambda tree: (tree / "lib/targets/hip/target_hip.cmake").unlink()):
        found = mismatches(lattice, *names)
    assert found["QUDA/1.1.0.4597-gompi-2023a-CUDA-12.1.1"] == ""
    assert "target_hip.cmake" in found["QUDA/1.1.0.4597-rompi-2025a"]


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("  LagrangeElements(&x);", "  // LagrangeElements(&x);", "leaves out the update of the elements"),
        ("  LagrangeElements(&x);", "#if 0\n  LagrangeElements(&x);\n#endif", "leaves out the update of the elements"),
        ("while (time < stoptime)", "if (true)", "has no time loop"),
    ],
)
def test_a_revision_of_lulesh_raja_that_skips_its_physics_is_named_before_the_build(sc22, old, new, phrase):
    def skip(tree):
        replace_in(tree / "lulesh-v2.0/RAJA/lulesh.cpp", old, new)

    with sc22.changed("LULESH-MPI-RAJA-45146d3.tar.xz", skip):
        found = mismatches(sc22, "LULESH-RAJA-2.0-clfork-2023a-sc22.eb")
    assert phrase in found["LULESH-RAJA/2.0-clfork-2023a-sc22"]


def test_every_recipe_from_source_fits_its_stand_in_even_those_for_amd(rehearsal, sc22, apollo, comprex, lattice):
    recipes = [path for path in own_easyconfigs() if any(name in path.read_text() for name in ("rocm", "rompi"))]
    names = [path.name for path in recipes]
    names += [job["easyconfig"] for job in rehearsal.jobs.values() if job["easyconfig"] in map(str, own_easyconfigs())]
    environment = {**rehearsal.environment, "ARCHSTACK_OFFLINE": "1"}
    result = succeeded(rehearsal.stack.archstack("sources check", *names, "--json", env=environment))
    tried = {survey["module"]: survey["tried"] for survey in json.loads(result.stdout)["recipes"]}
    assert tried["QUDA/1.1.0.4597-rompi-2025a"]["CMake options"] > 20
    assert tried["LULESH-Enzyme/2.0-clfork-2023a-sc22"]["make targets"] == 16
    assert tried["RAJA/0.14.0-rocm-compilers-19.0.0-ROCm-6.4.1-Apollo"]["source edits"] == 3
