"""The kinds of node that a user may have, by the names that people know, and the trees that each of them sees.

init/select.sh makes the real choice. A test compares the two.
"""

from collections.abc import Collection

from archstack.model.targets import Accelerator, Cpu, KnownTargets, is_tree, target_of_tree
from archstack.model.trees import accelerator_tree, common_tree, family_of_tree
from archstack.model.tuning import required_flags

# In front of the name of a tree in host_injections.
SITE = "site:"
_NAMES = {
    "sapphirerapids": "Intel Sapphire Rapids or later (Xeon x4xx and up)",
    "icelake": "Intel Ice Lake (Xeon x3xx)",
    "cascadelake": "Intel Cascade Lake (Xeon x2xx)",
    "skylake_avx512": "Intel Skylake (Xeon x1xx)",
    "haswell": "Intel Haswell or Broadwell (Xeon E5 v3, v4), or a Core",
    "zen5": "AMD Turin, Zen 5 (EPYC 9xx5)",
    "zen4": "AMD Genoa or Bergamo, Zen 4 (EPYC 9xx4)",
    "zen3": "AMD Milan, Zen 3 (EPYC 7xx3)",
    "zen2": "AMD Rome, Zen 2 (EPYC 7xx2)",
    "graviton4": "AWS Graviton 4",
    "grace": "NVIDIA Grace",
    "axion": "Google Axion",
    "neoverse_v1": "AWS Graviton 3 (Neoverse V1)",
    "neoverse_n1": "Ampere Altra or AWS Graviton 2 (Neoverse N1)",
    "a64fx": "Fujitsu A64FX",
    "power9le": "IBM POWER9",
    "cc70": "NVIDIA V100",
    "cc75": "NVIDIA T4 or RTX 20 series",
    "cc80": "NVIDIA A100 or A30",
    "cc86": "NVIDIA A40, A10 or RTX 30 series",
    "cc89": "NVIDIA L40S, L4 or RTX 40 series",
    "cc90": "NVIDIA H100, H200 or GH200",
    "cc100": "NVIDIA B200 or GB200",
    "cc120": "NVIDIA RTX 50 series or RTX PRO 6000",
    "gfx908": "AMD MI100",
    "gfx90a": "AMD MI210 or MI250",
    "gfx942": "AMD MI300",
    "gfx1030": "AMD Radeon RX 6800 or 6900",
    "gfx1100": "AMD Radeon RX 7900",
    "gfx1101": "AMD Radeon RX 7700 or 7800",
    "gfx1200": "AMD Radeon RX 9060",
    "gfx1201": "AMD Radeon RX 9070",
}


def label_of(part: Cpu | Accelerator) -> str:
    """Return the name by which people know a CPU or a GPU, and the target's own."""
    name = part.path.rpartition("/")[2]
    if name == "generic":
        return f"Any other {family_of_tree(part.path)} CPU"
    if name not in _NAMES:
        return name
    return f"{_NAMES[name]}: {name}"


class Nodes:
    """The nodes that can use some of these trees."""

    def __init__(self, trees: Collection[str]) -> None:
        self._trees = trees
        names = [tree.removeprefix(SITE) for tree in trees]
        known = KnownTargets.including(target_of_tree(name) for name in names if is_tree(name))
        families = set(map(family_of_tree, names))
        self.cpus = sorted((cpu for cpu in known.cpus if cpu.family in families), key=_by_maker)
        self._ranked_cpus = known.cpus
        self.gpus = known.accelerators if any("/accel/" in name for name in names) else ()

    def trees_by_node(self) -> dict[str, list[str]]:
        """Map each node, written as a target's path, to its trees in the order of MODULEPATH.

        A node whose GPU adds nothing is left out.
        """
        nodes = {}
        for cpu in self.cpus:
            runnable = self._runnable_on(cpu)
            nodes[cpu.path] = self._seen(cpu.family, runnable, [])
            for gpu in self.gpus:
                if (trees := self._seen(cpu.family, runnable, _code_that_runs_on(gpu))) != nodes[cpu.path]:
                    nodes[f"{cpu.path}/{gpu.path}"] = trees
        return nodes

    def _runnable_on(self, node: Cpu) -> list[str]:
        """Return the CPU trees that the node can run, best first."""
        flags = set(required_flags(node))
        cpus = [cpu for cpu in self._ranked_cpus if cpu.family == node.family and flags.issuperset(required_flags(cpu))]
        cpus.sort(key=lambda cpu: (cpu != node, set(node.vendors).isdisjoint(cpu.vendors)))
        return [cpu.path for cpu in cpus]

    def _seen(self, family: str, cpus: list[str], gpus: list[str]) -> list[str]:
        best = [cpu for cpu in cpus if cpu in self._trees][:1]
        stacks, sites = best, cpus
        for gpu, cpu in ((gpu, cpu) for gpu in gpus for cpu in cpus):
            tree = accelerator_tree(cpu, gpu)
            if tree in self._trees or SITE + tree in self._trees:
                stacks = [tree, *best, cpu]
                sites = [*(accelerator_tree(each, gpu) for each in cpus), *cpus]
                break
        seen = [SITE + tree for tree in (*sites, common_tree(family))]
        seen += [*stacks, f"{family}/generic", common_tree(family)]
        return [tree for tree in dict.fromkeys(seen) if tree in self._trees]


def _by_maker(cpu: Cpu) -> tuple[str, bool, str]:
    return cpu.family, cpu.is_generic, cpu.path.rpartition("/")[0]


def _code_that_runs_on(gpu: Accelerator) -> list[str]:
    """Return the accelerators, as vendor/name, whose code the GPU runs, best first."""
    if gpu.vendor != "nvidia":
        return [f"{gpu.vendor}/{gpu.name}"]
    major, minor = gpu.name[:-1], int(gpu.name[-1])
    return [f"nvidia/{major}{each}" for each in range(minor, -1, -1)]
