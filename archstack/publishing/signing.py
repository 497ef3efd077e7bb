"""OpenSSH signatures over a tarball's metadata."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from archstack.errors import InputError
from archstack.publishing.rules import Refusal

NAMESPACE = "archstack"


def sign(data: bytes, key: Path) -> bytes:
    """Through standard input: given a file, ssh-keygen may keep an earlier signature and still succeed."""
    result = _ssh_keygen(["-Y", "sign", "-n", NAMESPACE, "-f", key.absolute()], data)
    if result.returncode or not result.stdout:
        cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"Cannot sign with {key}: {cause}. Name a private key, as `ssh-keygen -t ed25519` makes.")
    return result.stdout


def verify(data: bytes, signature: Path, allowed_signers: Path) -> str:
    """Return who signed it."""
    if not allowed_signers.is_file():
        raise InputError(f"There is no file {allowed_signers}. It needs a line `NAME PUBLIC-KEY` for each signer.")
    if not signature.is_file():
        raise Refusal(f"it has no signature, {signature.name}")
    files: list[str | Path] = ["-f", allowed_signers.absolute(), "-s", signature.absolute()]
    found = _ssh_keygen(["-Y", "find-principals", *files], b"")
    if found.returncode:
        raise Refusal(f"it is not signed with a key that {allowed_signers} allows")
    for principal in found.stdout.decode(errors="replace").split():
        if _ssh_keygen(["-Y", "verify", *files, "-n", NAMESPACE, "-I", principal], data).returncode == 0:
            return principal
    raise Refusal(f"its signature is not valid: the metadata was changed, or the key is not allowed for {NAMESPACE}")


def is_by(key: Path, data: bytes, signature: Path) -> bool:
    """Return whether this key has made the signature."""
    with tempfile.NamedTemporaryFile() as own:
        Path(own.name).write_bytes(sign(data, key))
        # For a valid signature, it prints the fingerprint of the key.
        check = ["-Y", "check-novalidate", "-n", NAMESPACE, "-s"]
        found, wanted = (_ssh_keygen([*check, path], data) for path in (signature.absolute(), own.name))
    return found.returncode == 0 and found.stdout == wanted.stdout


def _ssh_keygen(arguments: list[str | Path], data: bytes) -> subprocess.CompletedProcess[bytes]:
    if not shutil.which("ssh-keygen"):
        raise InputError("Signatures need ssh-keygen, of OpenSSH 8.2 or later. Install the package openssh-client.")
    result = subprocess.run(["ssh-keygen", *arguments], input=data, capture_output=True)
    # As in a container that was started with a bare number for its user. This says nothing about the signature.
    if b"No user exists for uid" in result.stderr:
        raise InputError(f"ssh-keygen needs an account for the user id {os.getuid()}. Add one to /etc/passwd.")
    return result
