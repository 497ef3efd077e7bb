"""A Julia package server on loopback, with the four routes that Pkg uses, and stand-in packages."""

import contextlib
import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.rehearsal import HERE, REPRODUCIBLE_TAR
from tests.support import require, run, succeeded

GENERAL = "23338594-aafe-5451-b93e-139f81909106"
UUIDS = {name: f"11111111-0000-4000-8000-00000000000{n}" for n, name in enumerate(["MPI", "Enzyme", "Enzyme_jll"], 1)}
UUIDS["LazyArtifacts"] = "4af54fe1-eca0-43a8-85a7-787d91b784e3"
DEPENDENCIES = {"MPI": [], "Enzyme": ["Enzyme_jll"], "Enzyme_jll": ["LazyArtifacts"]}
# A manifest pins the first of each.
VERSIONS = {"MPI": ["0.19.2", "0.20.0"], "Enzyme": ["0.9.0", "0.10.4", "0.11.0"], "Enzyme_jll": ["0.1.0"]}


class JuliaServer:
    def __init__(self, folder):
        self.folder, self.trees = folder, {}
        shutil.rmtree(folder, ignore_errors=True)
        artifact = folder / "work" / "artifact"
        _write(artifact / "slope", "1")
        tree = self._publish(artifact, "artifact")
        sha256 = hashlib.sha256((folder / "artifact" / tree).read_bytes()).hexdigest()
        declaration = f'[Enzyme]\ngit-tree-sha1 = "{tree}"\nlazy = true\n'
        declaration += f'[[Enzyme.download]]\nurl = "file:///nonexistent"\nsha256 = "{sha256}"\n'

        registry = folder / "work" / "registry"
        index = f'name = "General"\nuuid = "{GENERAL}"\nrepo = "file:///nonexistent"\n[packages]\n'
        for name, needed in DEPENDENCIES.items():
            package = shutil.copytree(HERE / "julia_packages" / name, folder / "work" / name)
            identity = f'name = "{name}"\nuuid = "{UUIDS[name]}"\n'
            table = "".join(f'{each} = "{UUIDS[each]}"\n' for each in needed)
            _write(package / "Project.toml", f'{identity}version = "{VERSIONS[name][0]}"\n[deps]\n{table}')
            if name == "Enzyme_jll":
                _write(package / "Artifacts.toml", declaration)
            self.trees[name] = self._publish(package, f"package/{UUIDS[name]}")
            index += f'{UUIDS[name]} = {{ name = "{name}", path = "{name}" }}\n'
            _write(registry / name / "Package.toml", f'{identity}repo = "file:///nonexistent"\n')
            releases = (f'["{version}"]\ngit-tree-sha1 = "{self.trees[name]}"\n' for version in VERSIONS[name])
            _write(registry / name / "Versions.toml", "".join(releases))
            _write(registry / name / "Deps.toml", f"[0]\n{table}")
        _write(registry / "Registry.toml", index)
        _write(folder / "registries", f"/registry/{GENERAL}/{self._publish(registry, f'registry/{GENERAL}')}\n")

    def _publish(self, source, route):
        """Serve a folder as a tar file, under its tree hash."""
        git = [require("git"), f"--git-dir={source}.git", f"--work-tree={source}"]
        succeeded(run([*git, "init", "-q"]))
        succeeded(run([*git, "add", "-A"]))
        tree = succeeded(run([*git, "write-tree"])).stdout.strip()
        (self.folder / route).mkdir(parents=True, exist_ok=True)
        archive = self.folder / route / tree
        members = sorted(path.name for path in source.iterdir())
        succeeded(run(["tar", "-czf", archive, *REPRODUCIBLE_TAR, "-C", source, *members]))
        return tree

    def manifest(self, *names):
        """In the older format, which the artifact's projects have."""
        text = f'[[LazyArtifacts]]\ndeps = ["Artifacts", "Pkg"]\nuuid = "{UUIDS["LazyArtifacts"]}"\n'
        text += '[[Artifacts]]\nuuid = "56f22d72-fd6d-98f1-02f0-08ddc0907c33"\n'
        text += '[[Pkg]]\nuuid = "44cfe95a-1eb2-52ea-b672-e2afdf69b78f"\n'
        for name in names:
            text += f'[[{name}]]\ndeps = {json.dumps(DEPENDENCIES[name])}\ngit-tree-sha1 = "{self.trees[name]}"\n'
            text += f'uuid = "{UUIDS[name]}"\nversion = "{VERSIONS[name][0]}"\n'
        return text

    @contextlib.contextmanager
    def serving(self):
        handler = partial(_QuietHandler, directory=self.folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
