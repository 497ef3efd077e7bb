"""Build ComprEx, and install what its own build leaves in the source tree."""

from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import Definition
from easybuild.easyblocks.generic.gaspiproject import GaspiProject
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.filetools import copy_files, symlink

FILES = Path(__file__).resolve().with_suffix(".d")
EXAMPLES = [f"example_{name}_c" for name in ("gaspiEx", "comprEx", "allreduce_speed", "comprex_speed")]
# These Python examples send 50 numbers. Their namesakes in C++ take up to 1 GiB a rank, and send 20 GB.
CHECKS = ("gaspiEx", "comprEx")
Edits = dict[str, list[tuple[str, str]]]
EDITS: Edits = {
    "CMakeLists.txt": [
        (r'^set *\(GASPI_CXX_ROOT ""\)', ""),
        (r"(\$\{GASPI_CXX_ROOT\})/build/src", r"\1/lib"),
        (r'(CMAKE_INSTALL_DIR )"\$\{CMAKE_SOURCE_DIR\}"', r'\1"${CMAKE_INSTALL_PREFIX}"'),
        (r"^add_subdirectory *\(test\)", ""),
    ],
}
# ComprEx was written for TensorFlow 2.3, before Keras became a package whose name its own folder would hide.
TENSORFLOW_EDITS: Edits = {
    "src/tf_ops/tfAllreduce.cc": [(r"Status::OK\(\)", "OkStatus()")],
    "keras/comprex_optimizer.py": [
        (r"optimizers\.Optimizer\b", "optimizers.legacy.Optimizer"),
        (r"return averaged_gradients\b", "return list(zip(averaged_gradients, (var for _, var in grads_and_vars)))"),
    ],
    "LeNet/main.py": [(r"^(import|from) keras\b", r"\1 comprex_keras")],
}


class EB_ComprEx(GaspiProject):
    """Upstream's scripts, which activate a conda environment and name the source tree, are left out."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {"tensorflow": [False, "Build the TensorFlow operations, and install the LeNet example", CUSTOM]}
        return GaspiProject.extra_options({**options, **(extra_vars or {})})

    def definitions(self) -> dict[str, Definition]:
        return {
            **super().definitions(),
            "GASPI_CXX_ROOT": self.root_of("GaspiCxx"),
            "BUILD_TFOPS": self.cfg["tensorflow"],
            "LINK_IB": self.is_infiniband,
            # The TensorFlow operations call GaspiCxx, and do not link it.
            "CMAKE_CXX_STANDARD_LIBRARIES": " ".join(["-lGaspiCxx", *self.fabric_libraries]),
        }

    def source_needs(self) -> SourceNeeds:
        patterns = [pattern for listed in self._installed_files.values() for pattern in listed]
        patterns += [f"examples/{name}.py" for name in CHECKS]
        edits = EDITS | TENSORFLOW_EDITS if self.cfg["tensorflow"] else EDITS
        return SourceNeeds(edits, files={pattern: [] for pattern in patterns})

    @property
    def _installed_files(self) -> dict[str, list[str]]:
        """Map folders of the installation to the patterns of the source files that are copied there."""
        files = {
            "include": ["include/*.hxx", "src/*.hxx", "src/*.tpp"],
            "share/comprex/examples": ["examples/*.cpp", "examples/*.hxx", "examples/*.py"],
            "python": ["*.py"],
        }
        if self.cfg["tensorflow"]:
            files |= {"python/comprex_keras": ["keras/*.py"], "share/comprex/LeNet": ["LeNet/*.py"]}
        return files

    def install_step(self) -> None:
        super().install_step()
        copy_files([f"examples/{name}" for name in EXAMPLES], str(Path(self.installdir, "bin")))
        if self.dry_run:
            return
        for folder, patterns in self._installed_files.items():
            files = [str(file) for pattern in patterns for file in sorted(Path(self.start_dir).glob(pattern))]
            copy_files(files, str(Path(self.installdir, folder)))
        # The bindings look for their libraries beside themselves.
        symlink("../lib", str(Path(self.installdir, "python/lib")), use_abspath_source=False)

    def make_module_extra(self, *args: Any, **kwargs: Any) -> str:
        python_path = self.module_generator.prepend_paths("PYTHONPATH", ["python"])
        return "".join([super().make_module_extra(*args, **kwargs), python_path])

    def sanity_check_step(self) -> None:
        """The examples compare what rank 1 received with what was sent, and exit with 0 whatever they find."""
        files = ["lib/libPyGPI.so", "include/comprEx.hxx", "python/gpi.py", *(f"bin/{name}" for name in EXAMPLES)]
        examples = Path(self.installdir, "share/comprex/examples")
        programs = [f"python -B {examples}/{name}.py" for name in CHECKS]
        if self.cfg["tensorflow"]:
            files += ["lib/libtfGPIOps.so", "share/comprex/LeNet/main.py"]
            programs.append(f"python -B {FILES}/sum_over_ranks.py")
        verdict = "grep -Ex '[+]{3} ?PASSED ?[+]{3}' output && ! grep FAILED output"
        commands = [f"timeout 900 gaspi_run_local 2 {program} >output && {verdict}" for program in programs]
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=commands)
