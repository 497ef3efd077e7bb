"""What the bot tells a job's worker. It holds no secret."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path

from archstack.plumbing import stored

FORMAT = 1


@dataclass(frozen=True)
class JobInstructions:
    targets: list[str]
    easystacks: list[str]
    prefix: str
    published: str
    commit: str
    time: int  # when the commit was merged into the base branch
    seconds: float
    licences: list[str]
    folders: list[str]
    source_cache: str | None
    inherited: list[str]  # names of variables
    variables: dict[str, str]
    holds_only_recipes: bool = False  # so the bot's own archstack builds and tests it
    download_hosts: list[str] = field(default_factory=list)
    for_site: bool = False
    replacements: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class JobFolder:
    """A pull request can read `checkout`, `changed` and `downloads`, write to `work`, and reach nothing else."""

    path: Path

    @property
    def checkout(self) -> Path:
        return self.path / "checkout"

    @property
    def base(self) -> Path:
        return self.path / "base"

    @property
    def downloads(self) -> Path:
        return self.path / "downloads"

    @property
    def changed(self) -> Path:
        return self.path / "changed.txt"

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def artefacts(self) -> Path:
        return self.path / "artefacts"

    @property
    def order_file(self) -> Path:
        return self.path / "order.json"

    def result_file(self, stage: str) -> Path:
        return self.path / stage / "result.json"

    def stopped_file(self, stage: str) -> Path:
        return self.path / stage / "stopped"

    def on_publisher_file(self, stage: str) -> Path:
        """Return the file by which the stage says that it runs on the host that publishes to CernVM-FS."""
        return self.path / stage / "on-publisher"

    def made_way_file(self, stage: str) -> Path:
        """Return the file that says that the stage was stopped for a deploy, and is to start again."""
        return self.path / stage / "made-way"

    def write_order(self, order: JobInstructions) -> None:
        stored.write(self.order_file, FORMAT, asdict(order))

    def read_order(self) -> JobInstructions:
        return stored.checked_as(JobInstructions)(stored.parse(self.order_file.read_bytes(), FORMAT, self.order_file))
