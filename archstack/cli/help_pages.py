"""What `--help` shows besides options: the commands, grouped by who uses them, and examples of each."""

from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_command_name

GROUPS = {
    "For users of a stack": ("pull", "run", "list", "show", "detect"),
    "For those who build": ("build", "search", "status", "log", "test", "doctor", "targets", "sources", "eb", "init"),
    "For researchers": ("bench", "report", "compare"),
    "For authors of recipes": ("audit", "evidence"),
    "For those who run a site": ("new", "site", "remove", "clean", "sbom", "promote", "bot"),
    "For those who publish": (
        *("overlay", "pack", "publish", "unpublish", "rollback"),
        *("mirror", "catalogue", "export", "cvmfs-client"),
    ),
}

# By command: what follows its name.
EXAMPLES = {
    "pull": ["https://example.org/mirror LULESH-Enzyme --allowed-signers keys"],
    "run": ["--module LULESH-Enzyme -- ser-single-forward.exe -s 10"],
    "list": ["", "lulesh --target zen3"],
    "show": ["LULESH-Enzyme"],
    "detect": ["--explain"],
    "build": ["quick", "libpng/1.6.39 --target zen3,generic --dry-run", "--accept-replacement OpenSSL/3"],
    "search": ["gromacs 2023"],
    "status": ["quick --target all"],
    "log": ["LULESH-Enzyme"],
    "test": ["LULESH-Enzyme", "--scheduler slurm --nodes 2 --launcher srun"],
    "doctor": ["--root /sw/stack"],
    "targets": ["--json"],
    "sources fetch": ["sc22 --target zen3 --to archives"],
    "sources import": ["archives sc22"],
    "sources lock": ["MyProgram"],
    "sources check": ["MyProgram"],
    "eb": ["--robot libpng-1.6.39-GCCcore-12.3.0.eb"],
    "init": ["--root /sw/stack"],
    "bench": ["omp-single --repeat 3", "ser-mpi-weak-scaling --scheduler slurm --nodes 2"],
    "report": ["bench-omp-single --out report"],
    "compare": ["serial.txt threads.txt"],
    "audit": ["--target generic ./a.out", "--stack --root /sw/stack"],
    "evidence show": [""],
    "evidence collect": ["--root /sw/stack"],
    "evidence dry-run": [""],
    "sbom": ["", "Python --target zen3"],
    "new": ["~/software"],
    "site link-drivers": ["--root /sw/stack"],
    "site inject-mpi": ["/opt/openmpi-4.1.8"],
    "site install-cuda": ["--accept-eula-for CUDA"],
    "site lock-base": ["OpenSSL/3 --repo ~/software", "--generation 2022b --repo ~/software"],
    "remove": ["Tool/2.0 --dry-run"],
    "clean": ["--dry-run", "logs builds"],
    "promote": ["2028.06", "2028.06 --to /sw/stack"],
    "bot serve": ["--config bot.yml"],
    "bot poll": ["--config bot.yml --once"],
    "overlay": ["--root /sw/stack --in workspace build quick"],
    "pack": ["--target generic --key key --out tarballs"],
    "publish": ["tarballs/* --to /sw/stack --allowed-signers keys"],
    "unpublish": ["Tool/2.0 --to /sw/stack"],
    "rollback": ["--to /sw/stack --dry-run"],
    "mirror": ["tarballs/* --to /srv/www/mirror --key key --allowed-signers keys"],
    "catalogue": ["--out pages"],
    "export": ["stack.sqfs --root /sw/stack --target generic"],
    "cvmfs-client": ["software.example.org --key repository.pub --server http://s1.example.org --out /etc/cvmfs"],
}


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])


def examples_of(command: str) -> list[str]:
    return [f"archstack {command} {arguments}".rstrip() for arguments in EXAMPLES[command]]


def add_examples(app: typer.Typer, parent: str = "") -> None:
    for command in (each for each in app.registered_commands if not each.hidden):
        assert command.callback
        name = command.name or get_command_name(command.callback.__name__)
        # Click leaves a paragraph that starts with \b unwrapped.
        command.epilog = "\b\nFor example:\n" + "\n".join(f"  {line}" for line in examples_of(parent + name))
    for group in app.registered_groups:
        if group.typer_instance:
            add_examples(group.typer_instance, f"{group.name} ")
