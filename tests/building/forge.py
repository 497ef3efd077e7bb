"""An upstream project, in real git and on a web server on loopback."""

import hashlib

from tests.support import require, run, succeeded, write_recipe

CHECK = "sanity_check_paths = {'files': ['data'], 'dirs': []}"


class Upstream:
    """A project on a forge: `archive/COMMIT.tar.gz` is what `git archive` writes."""

    def __init__(self, folder):
        self.folder, self.repository = folder, folder / "project.git"
        (folder / "project/archive").mkdir(parents=True)
        self.repository.mkdir()
        self.git("init", "-q")
        self.commit, self.later_commit = self._publish("one"), self._publish("two")
        self.archive = folder / f"project/archive/{self.commit}.tar.gz"
        self.sha256 = hashlib.sha256(self.archive.read_bytes()).hexdigest()

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        return succeeded(run([require("git"), *identity, *arguments], cwd=self.repository)).stdout.strip()

    def _publish(self, text):
        (self.repository / "data").write_text(text)
        self.git("add", "data")
        self.git("commit", "-qm", text)
        commit = self.git("rev-parse", "HEAD")
        self.git("archive", f"--prefix=project-{commit}/", f"-o{self.folder}/project/archive/{commit}.tar.gz", commit)
        return commit

    def recipe(self, folder, name="App", checksum=None, extra=""):
        body = f"""source_commit = '{self.commit}'
source_urls = ['{self.address}/project/archive']
sources = [{{'download_filename': source_commit + '.tar.gz', 'filename': '{name}.tar.gz'}}]
checksums = [{{'{name}.tar.gz': {checksum!r}}}]
{CHECK}
{extra}"""
        return write_recipe(folder, name, body, "Tarball")
