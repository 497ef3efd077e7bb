"""Signatures are OpenSSH's, whichever OpenSSH the host has."""

import os

import pytest

from archstack.errors import InputError
from archstack.publishing import signing
from archstack.publishing.rules import Refusal
from archstack.publishing.signing import Ability
from tests.support import require, run, succeeded, write_tool

# What each does in place of what it cannot, and what it then can.
PROGRAMS = {
    "current": ("", Ability.SIGNS_AND_VERIFIES),
    "8.0": ('[ "$1" != -Y ] || { echo "unknown option -- Y" >&2; exit 1; }', Ability.NONE),
    "8.7": ('[ "$2" != find-principals ] || kill -SEGV $$', Ability.SIGNS),
}
DATA = b"metadata\n"


@pytest.fixture
def use(tmp_path, monkeypatch):
    real, path = require("ssh-keygen"), os.environ["PATH"]

    def use_program(name):
        write_tool(tmp_path / "bin", "ssh-keygen", f'{PROGRAMS[name][0]}\nexec {real} "$@"')
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{path}")
        signing.hosts_ability.cache_clear()
        assert signing.hosts_ability() == PROGRAMS[name][1]

    yield use_program
    signing.hosts_ability.cache_clear()


def new_key(path, kind="ed25519"):
    succeeded(run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", path]))
    return path.with_suffix(".pub").read_text()


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_what_one_host_signs_every_other_accepts(use, tmp_path, kind):
    key, signature, signers = (tmp_path / name for name in ("key", "signature", "signers"))
    signers.write_text(f"builder {new_key(key, kind)}")
    new_key(tmp_path / "other")
    for maker in PROGRAMS:
        use(maker)
        signature.write_bytes(signing.sign(DATA, key))
        for checker in PROGRAMS:
            use(checker)
            assert signing.verify(DATA, signature, signers) == "builder"
            assert [signing.is_by(tmp_path / name, DATA, signature) for name in ("key", "other")] == [True, False]


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_host_judges_alike(use, tmp_path, program):
    key, signature, signers = (tmp_path / name for name in ("key", "signature", "signers"))
    public, strangers = new_key(key), new_key(tmp_path / "other")
    good, for_git = (
        run(["ssh-keygen", "-Y", "sign", "-n", each, "-f", key], input=DATA.decode()).stdout
        for each in ("archstack", "git")
    )
    use(program)

    def accepts(lines, text=good, data=DATA):
        signers.write_text(lines)
        signature.write_text(text)
        try:
            return bool(signing.verify(data, signature, signers))
        except Refusal:
            return False

    assert accepts(f"# ours\n\nnonsense\nx {strangers}  a,b\t{public}")
    assert accepts(f'*@example.org namespaces="git,archstack",valid-after="20200101" {public}')
    assert accepts(f"a {public}".replace("\n", "\r\n"))
    for options in ('namespaces="git"', 'valid-before="20200101"', 'valid-after="29990101"', "cert-authority", "typo"):
        assert not accepts(f"a {options} {public}"), options
    assert not accepts(f"a {strangers}")
    assert not accepts(f"#a {public}")
    assert not accepts(f"a {public}", data=b"changed")
    for text in (for_git, good[:120] + good[150:], "", "<html>"):
        assert not accepts(f"a {public}", text)


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_key_that_will_not_do_is_named(use, tmp_path, program):
    new_key(tmp_path / "open")
    (tmp_path / "open").chmod(0o644)
    use(program)
    for name in ("missing", "open", "open.pub"):
        with pytest.raises(InputError, match=f"Cannot sign with .*{name}"):
            signing.sign(DATA, tmp_path / name)
