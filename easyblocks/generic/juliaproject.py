"""Install a Julia project with all its packages, so that it runs read-only and with no network."""

import platform
import re
import shlex
import tarfile
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from easybuild.easyblocks.generic.sourceneeds import SourceNeeds
from easybuild.framework.easyblock import EasyBlock, get_easyblock_instance
from easybuild.framework.easyconfig import CUSTOM, MANDATORY
from easybuild.framework.easyconfig.easyconfig import process_easyconfig
from easybuild.tools.build_log import EasyBuildError, print_warning
from easybuild.tools.config import source_paths
from easybuild.tools.filetools import compute_checksum, copy_dir, copy_file, extract_file, remove_dir, write_file
from easybuild.tools.modules import get_software_root
from easybuild.tools.run import run_shell_cmd

FILES = Path(__file__).resolve().with_suffix(".d")
# What Pkg needs to build packages, and Julia does not need to load them.
PKG_FOLDERS = ("clones", "logs", "registries", "scratchspaces")


class JuliaProject(EasyBlock):
    """The packages that the manifest pins are fetched as one more archive, which an offline site can carry over."""

    @staticmethod
    def extra_options(extra_vars: dict[str, Any] | None = None) -> Any:
        options = {
            "project": [".", "The folder of Project.toml and Manifest.toml in the source", CUSTOM],
            "launchers": [None, "Commands to install: name to a list of Julia's arguments", MANDATORY],
            "versions_without_manifest": [{}, "If the source has no manifest: packages, with [compat] entries", CUSTOM],
        }
        return EasyBlock.extra_options({**options, **(extra_vars or {})})

    @property
    def _source(self) -> Path:
        return Path(self.installdir, "source")

    @property
    def _depot(self) -> Path:
        return Path(self.installdir, "depot")

    def source_needs(self) -> SourceNeeds:
        names = ["Project.toml"] if self.cfg["versions_without_manifest"] else ["Project.toml", "Manifest.toml"]
        paths = [str(Path(self.cfg["project"], name)) for name in names]
        arguments = (Path(argument) for listed in self.cfg["launchers"].values() for argument in listed)
        paths += [str(path.relative_to(self._source)) for path in arguments if path.is_relative_to(self._source)]
        return SourceNeeds(files={path: [] for path in paths})

    def fetch_step(self, *args: Any, **kwargs: Any) -> None:
        super().fetch_step(*args, **kwargs)
        name = f"{self.src[0]['name'].partition('.tar')[0]}-packages-{platform.machine()}.tar.gz"
        path = self.obtain_file(name, is_package_archive=True)
        digest = {} if self.dry_run else {"sha256": compute_checksum(path, "sha256")}
        # Pkg has checked each package against the manifest. The archive itself differs from one day to the next.
        self.src.append({"name": name, "path": path, "cmd": None, "checksum": None, "is_generated": True, **digest})

    def obtain_file(self, filename: str, is_package_archive: bool = False, **kwargs: Any) -> Any:
        if not is_package_archive:
            return super().obtain_file(filename, **kwargs)
        found = super().obtain_file(filename, no_download=True, warning_only=True)
        return found or self._collect_packages(Path(source_paths()[0], self.name[0].lower(), self.name, filename))

    def _collect_packages(self, archive: Path) -> str:
        from archstack.eb.sources import downloads, provenance

        downloads.announce(f"Julia's Pkg.instantiate, which `archstack sources fetch {self.name}` runs")
        provenance.verify_sources(self)
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory(dir=archive.parent) as incoming:
            source = Path(extract_file(self.src[0]["path"], f"{scratch}/source", change_into_dir=False))
            project, depot = source / self.cfg["project"], Path(scratch, "depot")
            _pin(project, self.cfg["versions_without_manifest"])
            julia = self._unpack_julia(f"{scratch}/julia")
            _run_julia(julia, FILES / "download.jl", project, depot)
            with tarfile.open(Path(incoming, archive.name), "w:gz", compresslevel=1) as packed:
                packed.add(depot, "depot")
                packed.add(project / "Manifest.toml", "Manifest.toml")
            Path(incoming, archive.name).replace(archive)
        return str(archive)

    def _unpack_julia(self, folder: str) -> Path:
        """Sources are fetched before anything is installed, Julia's module included."""
        from archstack.eb import placement
        from archstack.eb.sources import provenance
        from archstack.plumbing.elf import forbid_executable_stacks

        files = placement.dependency_files(self.cfg)
        easyconfig = next((file for module, file in files.items() if module.startswith("Julia/")), None)
        if easyconfig is None:
            raise EasyBuildError(f"{self.name} needs Julia. Add it to the easyconfig's dependencies.")
        julia = get_easyblock_instance(process_easyconfig(easyconfig)[0])
        provenance.fetch(julia)
        provenance.verify_sources(julia)
        top = Path(extract_file(julia.src[0]["path"], folder, change_into_dir=False))
        forbid_executable_stacks(top)
        return top / "bin/julia"

    def extract_step(self) -> None:
        packages = self.src.pop()
        super().extract_step()
        extract_file(packages["path"], f"{self.builddir}/packages", change_into_dir=False)
        self.src.append({**packages, "finalpath": f"{self.builddir}/packages"})

    def configure_step(self) -> None:
        """The manifest with which the packages were fetched is installed, and so records what was resolved."""
        if self.dry_run:
            return
        project, resolved = Path(self.start_dir, self.cfg["project"]), Path(self.builddir, "packages/Manifest.toml")
        if resolved.exists() and not (project / resolved.name).exists():
            copy_file(str(resolved), str(project))
        _pin(project, {})

    def build_step(self) -> None:
        """Julia's compiled files hold absolute paths, so they are made in the installation."""

    def install_step(self) -> None:
        copy_dir(self.start_dir, str(self._source), symlinks=True)
        copy_dir(f"{self.builddir}/packages/depot", str(self._depot), symlinks=True)
        # With no server at all, Pkg would overlook the packed registry.
        variables = {"JULIA_PKG_OFFLINE": "true", "JULIA_PKG_SERVER": "file:///nonexistent"}
        if mpi := get_software_root("MPICH") or get_software_root("OpenMPI"):
            # MPI.jl would otherwise use an MPICH of its own.
            variables |= {"JULIA_MPI_BINARY": "system", "JULIA_MPI_PATH": mpi, "MPIEXECJL_FOLDER": str(self._libexec)}
            # MPI.jl 0.19 tells the kind of MPI by its banner, and expects a tab where MPICH 4.2 prints spaces.
            variables["JULIA_MPI_ABI"] = "MPICH" if get_software_root("MPICH") else "OpenMPI"
        julia = Path(get_software_root("Julia"), "bin/julia")
        _run_julia(julia, FILES / "build.jl", self._source / self.cfg["project"], self._depot, **variables)
        for folder in PKG_FOLDERS:
            remove_dir(str(self._depot / folder))
        for name, arguments in self.cfg["launchers"].items():
            self._write_launcher(name, [str(julia), "--startup-file=no", *arguments])
        if mpi:
            self._write_launcher("mpiexecjl", [str(self._libexec / "mpiexecjl")])

    @property
    def _libexec(self) -> Path:
        return Path(self.installdir, "libexec")

    def _write_launcher(self, name: str, command: list[str]) -> None:
        script = (FILES / "launcher.sh").read_text().replace("@COMMAND@", shlex.join(command))
        script = script.replace("@PROJECT@", str(self._source / self.cfg["project"]))
        launcher = Path(self.installdir, "bin", name)
        write_file(str(launcher), script.replace("@DEPOT@", str(self._depot)))
        if not self.dry_run:
            launcher.chmod(0o755)

    def sanity_check_step(self) -> None:
        """Whatever the installed depot lacks, Julia downloads or compiles into the user's."""
        user_cache = Path(self.builddir, "user-cache")
        with self.cfg.disable_templating():
            commands = self.cfg["sanity_check_commands"]
        self.cfg["sanity_check_commands"] = [f"export XDG_CACHE_HOME={user_cache}; {command}" for command in commands]
        files = [f"bin/{name}" for name in self.cfg["launchers"]]
        super().sanity_check_step(custom_paths={"files": files, "dirs": ["depot/compiled"]})
        # GPUCompiler keeps bitcode of its own under compiled/, which it writes at the first differentiation.
        depot = user_cache / "archstack/julia"
        if late := [*depot.glob("artifacts/*"), *depot.glob("compiled/**/*.ji")]:
            raise EasyBuildError(f"The depot is incomplete: running the program added {', '.join(map(str, late))}.")

    def sanity_check_rpath(self, *args: Any, **kwargs: Any) -> list[str]:
        """bin/ holds only scripts."""
        return []


def _run_julia(julia: Path, script: Path, project: Path, depot: Path, **variables: str) -> None:
    settings = {"JULIA_DEPOT_PATH": str(depot), "JULIA_LOAD_PATH": "@:@stdlib", "JULIA_PKG_PRECOMPILE_AUTO": "0"}
    assignments = [f"{name}={value}" for name, value in (settings | variables).items()]
    run_shell_cmd(
        shlex.join(["env", *assignments, str(julia), "--startup-file=no", f"--project={project}", str(script)])
    )


def _pin(project: Path, versions: dict[str, str]) -> None:
    """Let the manifest alone decide the packages' versions. Where there is none, `versions` bound them."""
    project_file, manifest_file = project / "Project.toml", project / "Manifest.toml"
    if not project_file.is_file() or not (manifest_file.is_file() or versions):
        raise EasyBuildError(f"{project} needs a Project.toml, and a Manifest.toml to pin it. Correct `project`.")
    settings = tomllib.loads(project_file.read_text())
    # Pkg refuses a manifest that breaks a bound, or that lacks a package which the project names.
    text = re.sub(r"^\[compat\].*?(?=^\[|\Z)", "", project_file.read_text(), flags=re.MULTILINE | re.DOTALL)
    if manifest_file.is_file():
        manifest = tomllib.loads(manifest_file.read_text())
        pinned = manifest.get("deps", {}) if "manifest_format" in manifest else manifest
        if unpinned := [name for name in settings.get("deps", {}) if name not in pinned]:
            print_warning(f"leaving out {', '.join(unpinned)}, which Project.toml names and Manifest.toml does not")
            text = "\n".join(line for line in text.splitlines() if line.partition("=")[0].strip() not in unpinned)
    else:
        bounds = {**settings.get("compat", {}), **versions}
        text += "\n[compat]\n" + "\n".join(f'{name} = "{bound}"' for name, bound in bounds.items())
    project_file.write_text(text + "\n")
