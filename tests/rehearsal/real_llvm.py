"""The fork's recipe on Debian's source of LLVM, through to a gradient. It takes hours, so it runs only when named.

TEST_LLVM_ROOT keeps the stack, which cannot be the rehearsals': their stand-in for LLVM has the same name.
"""

import os
import re
from pathlib import Path

from tests.registries import from_registries
from tests.rehearsal import OPEN_MPI, TARGET
from tests.support import InstalledStack, succeeded

LLVM, PORT = "LLVM/15.0.0-GCCcore-12.3.0-sc22", "LULESH-Enzyme/1.0-clfork-2023a-port"


def test_the_port_verifies_its_gradient_on_8_ranks_of_2_threads(tmp_path, downloads):
    stack = InstalledStack(Path(os.environ.get("TEST_LLVM_ROOT") or tmp_path / "root"))
    from_registries(stack, downloads, PORT, target=TARGET)
    command = (
        "OMP_NUM_THREADS=2 mpirun -n 8 omp-mpi-gradient.exe -s 3 -i 20 --verify && ldd $(which omp-mpi-gradient.exe)"
    )
    output = succeeded(stack.run(command, modules=[PORT], target="intel/haswell")).stdout
    assert "Gradient dE/dE0 = 1.982252" in output
    assert re.search(rf"libomp.so => \S+/software/{LLVM}/", output)
    assert re.search(rf"libmpi.so.40 => \S+/software/{OPEN_MPI}/", output)
