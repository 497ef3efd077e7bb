"""The files that CernVM-FS itself reads: in the repository, and on its clients."""

import re
from pathlib import Path

from archstack.errors import InputError
from archstack.model.trees import accelerator_tree, common_tree, is_common
from archstack.plumbing.files import write_atomically
from archstack.publishing.revision import STATE
from archstack.stack.layout import Stack, Tree

INJECTIONS_VARIABLE, DEFAULT_INJECTIONS = "ARCHSTACK_HOST_INJECTIONS", "/opt/archstack"


def dirtab_lines() -> list[str]:
    """A nested catalog for the init files, and in each tree for its modules and for each installation."""
    stack = Stack(Path("/"), "*")
    cpus = ["*/generic", common_tree("*"), "*/*/*", "aarch64/*", "ppc64le/*", "riscv64/*", "x86_64/x86_64_v*"]
    folders = [Path("/", STATE), stack.prefix, stack.init]
    for subdir in (*cpus, *(accelerator_tree(cpu) for cpu in cpus if not is_common(cpu))):
        tree = Tree(stack.prefix, subdir)
        folders += [tree.software, tree.installation("*/*"), tree.modules.parent]
    return list(map(str, folders))


def write_into(stack: Stack) -> None:
    """Write the dirtab and the link to a site's own files. Lines that an administrator has added are kept."""
    dirtab = stack.root / ".cvmfsdirtab"
    lines = []
    if dirtab.exists():
        lines = dirtab.read_text().splitlines()
    # The server warns of each line that matches nothing.
    ours = [line for line in dirtab_lines() if any(map(Path.is_dir, stack.root.glob(line.lstrip("/"))))]
    theirs = [line for line in lines if line not in dirtab_lines()]
    write_atomically(dirtab, "".join(f"{line}\n" for line in [*theirs, *ours]))
    if not (stack.host_injections.is_symlink() or stack.host_injections.exists()):
        stack.host_injections.symlink_to(f"$({INJECTIONS_VARIABLE}:-{DEFAULT_INJECTIONS})")


def client_files(repository: str, servers: list[str], key: str, proxy: str, injections: str) -> dict[str, str]:
    """By their paths under /etc/cvmfs. A shell reads the settings, so each value is held to harmless characters."""
    for value, pattern, what in [
        *(
            (server, r"https?://[\w.:/@\[\]-]+", "a server's address, such as http://s1.example.org")
            for server in servers
        ),
        (proxy, r"[\w.:/|;\[\]-]+", "proxies, such as http://squid1:3128|http://squid2:3128, or DIRECT"),
        (injections, r"/[\w./+@-]*", "an absolute path of letters, digits and _./+@-"),
    ]:
        if not re.fullmatch(pattern, value, re.ASCII):
            raise InputError(f"{value!r} will not do. Give {what}.")
    if not key.startswith("-----BEGIN PUBLIC KEY-----") or "PRIVATE" in key:
        raise InputError(
            f"--key is no public key of CernVM-FS. Copy /etc/cvmfs/keys/{repository}.pub from the Stratum 0."
        )
    addresses = (server if "/cvmfs/" in server else f"{server.rstrip('/')}/cvmfs/@fqrn@" for server in servers)
    settings = {
        "CVMFS_SERVER_URL": ";".join(addresses),
        "CVMFS_PUBLIC_KEY": f"/etc/cvmfs/keys/{repository}.pub",
        "CVMFS_HTTP_PROXY": proxy,
        INJECTIONS_VARIABLE: injections,
    }
    text = "".join(f'{name}="{value}"\n' for name, value in settings.items())
    return {f"config.d/{repository}.conf": text, f"keys/{repository}.pub": key}
