"""Build Clang and the OpenMP runtime in one stage, from an LLVM 15 tree."""

from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.cmakeproject import CMakeProject, Definition
from easybuild.easyblocks.generic.linkerwrapper import LinkerWrapper
from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyconfig import CUSTOM
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.systemtools import AARCH64, POWER, RISCV64, X86_64, get_cpu_architecture

CHECKS = Path(__file__).resolve().with_suffix(".d")
BACK_END_OF_ARCHITECTURE = {X86_64: "X86", AARCH64: "AArch64", POWER: "PowerPC", RISCV64: "RISCV"}
# Each would be taken from the build host if it happened to be there.
HOST_EXTRAS = ("BINDINGS", "LIBEDIT", "LIBPFM", "LIBXML2", "TERMINFO", "Z3_SOLVER", "ZLIB", "ZSTD")
# What a GPU back end must write for the check's kernel: its target, and a word of that target's assembly.
GPU_CHECKS = {"NVPTX": ("nvptx64-nvidia-cuda", "st.f64"), "AMDGPU": ("amdgcn-amd-amdhsa -nogpulib", "s_setpc_b64")}


class EB_LLVMFork(LinkerWrapper, CMakeProject):
    """EasyBuild's own LLVM easyblock chooses its options by release, and a snapshot of `main` is none."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "gpu_back_ends": [list(GPU_CHECKS), "The back ends to build besides the host's", CUSTOM],
            "with_lld": [True, "Build LLVM's linker too", CUSTOM],
            "required_flags": [[], "Flags that the new Clang must accept", CUSTOM],
        }
        return CMakeProject.extra_options({**options, **(extra_vars or {})})

    def prepare_step(self, *args: Any, **kwargs: Any) -> None:
        super().prepare_step(*args, **kwargs)
        # The sanity check runs after the environment has been reset.
        self._gcc = self.root_of("GCCcore")

    def source_needs(self) -> SourceNeeds:
        files: dict[str, list[str]] = {f"{project}/CMakeLists.txt": [] for project in self._projects}
        # zstd came shortly before release 15.
        return SourceNeeds(files=files, cmake_folder="llvm", optional_cmake_options=["LLVM_ENABLE_ZSTD"])

    @property
    def _projects(self) -> list[str]:
        return ["clang", "lld", "openmp"] if self.cfg["with_lld"] else ["clang", "openmp"]

    def definitions(self) -> dict[str, Definition]:
        host = BACK_END_OF_ARCHITECTURE.get(get_cpu_architecture())
        if host is None:
            raise EasyBuildError(f"LLVM has no back end here for {get_cpu_architecture()}.")
        return {
            "LLVM_ENABLE_PROJECTS": self._projects,
            "LLVM_TARGETS_TO_BUILD": [host, *self.cfg["gpu_back_ends"]],
            "LLVM_ENABLE_ASSERTIONS": False,
            **{f"LLVM_ENABLE_{extra}": False for extra in HOST_EXTRAS},
            **{f"LLVM_INCLUDE_{part}": False for part in ("BENCHMARKS", "DOCS", "EXAMPLES", "TESTS")},
            "LLVM_APPEND_VC_REV": False,
            # Plugins find LLVM in one library, and linking needs a fraction of the memory.
            "LLVM_BUILD_LLVM_DYLIB": True,
            "LLVM_LINK_LLVM_DYLIB": True,
            "LLVM_INSTALL_UTILS": True,
            "CLANG_ENABLE_ARCMT": False,
            "CLANG_ENABLE_STATIC_ANALYZER": False,
            "GCC_INSTALL_PREFIX": self.root_of("GCCcore"),
            # Offloading and the debugger plugin probe the build host for CUDA, libelf and Python's headers.
            "OPENMP_ENABLE_LIBOMPTARGET": False,
            "LIBOMP_OMPD_SUPPORT": False,
            # An alias named libgomp would replace GCC's runtime in whatever is linked with this module loaded.
            "LIBOMP_INSTALL_ALIASES": False,
        }

    def configure_step(self, *args: Any, **kwargs: Any) -> Any:
        self.cfg["srcdir"] = "llvm"
        return super().configure_step(*args, **kwargs)

    def install_step(self) -> None:
        super().install_step()
        if not self.dry_run:
            self.wrap_linkers_of_clang(self._gcc)

    def sanity_check_step(self) -> None:
        major = self.version.split(".")[0]
        files = ["bin/clang", "bin/clang++", "bin/opt", "lib/libomp.so"]
        if self.cfg["with_lld"]:
            files.append("bin/ld.lld")
        # Without these, Enzyme builds no Clang plugin.
        files += ["lib/libclangBasic.a", "lib/cmake/clang/ClangConfig.cmake", "lib/cmake/llvm/LLVMConfig.cmake"]
        commands = [
            f"clang --version | grep -F 'clang version {major}.'",
            f"clang++ -O2 -fopenmp {CHECKS}/threads.cpp -o threads && ./threads | grep -x 'threads 3, sum 499500'",
            f"clang++ -fopenmp {CHECKS}/threads.cpp -o linked && readelf -d linked | grep 'PATH.*{self._gcc}/lib64'",
            *(f"clang {flag} -O2 -c {CHECKS}/kernel.c" for flag in self.cfg["required_flags"]),
        ]
        if self.cfg["with_lld"]:
            commands.append(f"clang++ -O2 -fopenmp -flto {CHECKS}/threads.cpp -o lto && ./lto | grep 'sum 499500'")
        for target, word in (GPU_CHECKS[name] for name in self.cfg["gpu_back_ends"] if name in GPU_CHECKS):
            commands.append(f"clang --target={target} -O2 -S {CHECKS}/kernel.c -o - | grep -F {word}")
        super().sanity_check_step(custom_paths={"files": files, "dirs": []}, custom_commands=commands)
