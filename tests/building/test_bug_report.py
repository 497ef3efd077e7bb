"""The one file that a failed build gives for a bug report."""

import hashlib
import string
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archstack.plumbing.redaction import REMOVED, redact
from tests.support import write_recipe

SECRETS = {
    "https_proxy": "http://alice:proxy-word-1@127.0.0.1:9",
    "MY_LICENCE": "27000-site-word-2",
    "EASYBUILD_HTTP_HEADER_FIELDS_URLPAT": "example.invalid::Private-Token: header-word-3",
}


def failing_recipe(folder, command):
    (folder / "data").write_text("data")
    body = f"""sources = ['data']
checksums = ['{hashlib.sha256(b"data").hexdigest()}']
install_cmd = {command!r}
sanity_check_paths = {{'files': ['data'], 'dirs': []}}"""
    return write_recipe(folder, "App", body, "Binary")


def report_of(stack, recipe, **options):
    (job,) = stack.build_report(recipe, **options).values()
    return Path(job["failure"]["report"])


def test_it_has_the_recipe_pins_host_command_and_log_but_no_secret_and_goes_with_the_failure(stack, tmp_path):
    recipe = failing_recipe(tmp_path, "env && expr 6000 + 42 && false")
    report = report_of(stack, recipe, env={**SECRETS, "ARCHSTACK_BUILD_ENV": "MY_LICENCE"})
    sections = dict(part.split("\n", 1) for part in report.read_text().split("==== ")[1:7])
    assert "App/1.0 in x86_64/common failed in the step install" in sections["Failure"]
    assert "&& env && expr 6000 + 42 && false" in sections["Failing command"]
    assert "glibc 2." in sections["Host"]
    assert "EasyBuild 5." in sections["Pins"]
    assert recipe.read_text().strip() in sections["Recipe, with the pins of its sources: App-1.0.eb"]
    for text in ("\n6042\n", f"MY_LICENCE={REMOVED}", f"https_proxy=http://{REMOVED}@127.0.0.1:9"):
        assert text in report.read_text()
    assert "-word-" not in report.read_text()

    stack.build(failing_recipe(tmp_path, "cp data %(installdir)s"))
    assert not report.exists()


def test_of_a_huge_log_it_has_the_start_and_the_end(stack, tmp_path):
    text = report_of(stack, failing_recipe(tmp_path, "seq 900000 && false")).read_text()
    assert len(text) < 4_100_000
    for part in ("Running install command", "bytes are left out]", "\n900000\n"):
        assert part in text


@pytest.mark.parametrize(
    "form",
    [
        "export GITHUB_TOKEN={} && make",
        "'db_password': '{}', 'other': 1",
        "git clone https://bob:{}@forge.invalid/a.git",
        "curl -s -u bob:{} https://forge.invalid",
        "wget --header 'Authorization: Bearer {}' address",
        "https://store.invalid/a.tar?X-Amz-Signature={}&next=1",
        "./install --api-token {} --yes",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----",
    ],
)
@given(st.text(string.ascii_letters + string.digits, min_size=24, max_size=60))
def test_what_has_the_form_of_a_credential_is_removed(form, secret):
    assert secret not in redact(f"before\n{form.format(secret)}\nafter", [])


@given(st.text(min_size=12, max_size=40).filter(lambda text: text not in REMOVED * 3))
def test_a_known_secret_is_removed_as_it_is_and_as_python_writes_it(secret):
    assert redact(f"{secret} {secret!r}", [secret]).count(REMOVED) == 2


def test_a_compilers_ordinary_output_stays():
    text = (
        "gcc -O2 -o token.o token.c\ntoken.c:3:5: error: expected ';' before '}' token\nhttps://example.org/a@1.tar\n"
    )
    assert redact(text, ["1"]) == text
