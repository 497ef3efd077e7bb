"""OpenSSH signatures over a tarball's metadata.

The host's ssh-keygen makes and checks them if it can, since it also knows agents and hardware keys. That of RHEL 8
can do neither, and that of RHEL 9 crashes in checking. There the library AsyncSSH does the same, in the same format.
"""

import os
import subprocess
import tempfile
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from archstack.errors import InputError
from archstack.publishing.rules import Refusal

if TYPE_CHECKING:
    from asyncssh import SSHKey

NAMESPACE = "archstack"
_NOT_VALID = f"its signature is not valid: the metadata was changed, or the key is not allowed for {NAMESPACE}"


class Ability(IntEnum):
    NONE = 0
    SIGNS = 1
    SIGNS_AND_VERIFIES = 2


@cache
def hosts_ability() -> Ability:
    """Return what the host's ssh-keygen can do, by trying it with a key that is then dropped."""
    with tempfile.TemporaryDirectory() as folder:
        key, signature, signers = (Path(folder, name) for name in ("key", "signature", "signers"))
        try:
            _ssh_keygen(["-q", "-t", "ecdsa", "-N", "", "-f", key])
            signature.write_bytes(_sign_with_program(b"trial", key))
        except (InputError, OSError):
            return Ability.NONE
        options = f'namespaces="{NAMESPACE}",valid-after="20200101"'
        signers.write_text(f"trial {options} {key.with_suffix('.pub').read_text()}")
        try:
            _verify_with_program(b"trial", signature, signers)
        except Refusal:
            return Ability.SIGNS
    return Ability.SIGNS_AND_VERIFIES


def sign(data: bytes, key: Path) -> bytes:
    if hosts_ability() >= Ability.SIGNS:
        return _sign_with_program(data, key)
    import asyncssh

    return asyncssh.create_sshsig(_private_key(key), data, namespace=NAMESPACE)


def verify(data: bytes, signature: Path, allowed_signers: Path) -> str:
    """Return who signed it."""
    if not allowed_signers.is_file():
        raise InputError(f"There is no file {allowed_signers}. It needs a line `NAME PUBLIC-KEY` for each signer.")
    if not signature.is_file():
        raise Refusal(f"it has no signature, {signature.name}")
    if hosts_ability() == Ability.SIGNS_AND_VERIFIES:
        return _verify_with_program(data, signature, allowed_signers)
    return _verify_with_library(data, signature, allowed_signers)


def is_by(key: Path, data: bytes, signature: Path) -> bool:
    """Return whether this key has made the signature."""
    if hosts_ability() == Ability.NONE:
        return _is_valid(data, signature, "own", b"own " + _private_key(key).export_public_key())
    with tempfile.NamedTemporaryFile() as own:
        Path(own.name).write_bytes(sign(data, key))
        # For a valid signature, it prints the fingerprint of the key.
        check = ["-Y", "check-novalidate", "-n", NAMESPACE, "-s"]
        found, wanted = (_ssh_keygen([*check, path], data) for path in (signature.absolute(), own.name))
    return found.returncode == 0 and found.stdout == wanted.stdout


def _sign_with_program(data: bytes, key: Path) -> bytes:
    # Through standard input: given a file, ssh-keygen may keep an earlier signature and still succeed.
    result = _ssh_keygen(["-Y", "sign", "-n", NAMESPACE, "-f", key.absolute()], data)
    if result.returncode or not result.stdout:
        raise _cannot_sign(key, result.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return result.stdout


def _verify_with_program(data: bytes, signature: Path, allowed_signers: Path) -> str:
    files: list[str | Path] = ["-f", allowed_signers.absolute(), "-s", signature.absolute()]
    found = _ssh_keygen(["-Y", "find-principals", *files])
    if found.returncode:
        raise Refusal(f"it is not signed with a key that {allowed_signers} allows")
    for principal in found.stdout.decode(errors="replace").split():
        if _ssh_keygen(["-Y", "verify", *files, "-n", NAMESPACE, "-I", principal], data).returncode == 0:
            return principal
    raise Refusal(_NOT_VALID)


def _ssh_keygen(arguments: list[str | Path], data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(["ssh-keygen", *arguments], input=data, capture_output=True)


def _verify_with_library(data: bytes, signature: Path, allowed_signers: Path) -> str:
    # Line by line, since OpenSSH passes over one that it cannot read.
    for line in allowed_signers.read_text(errors="replace").splitlines():
        principals, _, rest = " ".join(line.split(maxsplit=1)).partition(" ")
        principals = principals.strip('"')
        for principal in principals.split(","):
            if _is_valid(data, signature, principal, f"{principals} {rest}".encode()):
                return principal
    raise Refusal(f"it is not signed with a key that {allowed_signers} allows, or {_NOT_VALID}")


def _is_valid(data: bytes, signature: Path, principal: str, signer: bytes) -> bool:
    import asyncssh

    try:
        return asyncssh.validate_sshsig(data, signature.read_bytes(), principal, signer, namespace=NAMESPACE)
    except ValueError:
        return False


@cache
def _private_key(key: Path) -> "SSHKey":
    """Read the key, and ask for its passphrase if it has one."""
    import getpass

    import asyncssh

    try:
        status = key.stat()
        if status.st_uid == os.getuid() and status.st_mode & 0o077:
            raise ValueError("others can read it, so run `chmod 600` on it")
        try:
            return asyncssh.read_private_key(key)
        except asyncssh.KeyImportError as error:
            if "Passphrase" not in str(error) or not os.isatty(0):
                raise
        return asyncssh.read_private_key(key, getpass.getpass(f"Passphrase of {key}: "))
    except (OSError, ValueError) as error:
        raise _cannot_sign(key, getattr(error, "strerror", error)) from error


def _cannot_sign(key: Path, cause: object) -> InputError:
    return InputError(f"Cannot sign with {key}: {cause}. Name a private key, as `ssh-keygen -t ed25519` makes.")
