"""The catalogue, in a real browser."""

import json
import re

import pytest

from archstack.catalogue import Offer, pages
from archstack.model.repository import ModuleRules
from archstack.model.targets import CPUS
from tests.binaries import mirror
from tests.binaries.browser import ENTER, TAB, Browser
from tests.publishing import COMMON, GENERIC, HASWELL, Builder
from tests.repositories import SiteRepository
from tests.support import refused, succeeded, wait_for

MARKUP = '"><script>document.title = "run"</script><img src=x> & $(words)'
ROWS = "[...document.querySelectorAll('tbody tr:not([hidden]) a')].map(link => link.textContent)"
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    made = Browser(tmp_path_factory.mktemp("browser"))
    yield made
    made.close()


@pytest.fixture
def catalogue(tmp_path, signer):
    builder = Builder(tmp_path, signer)
    about = {"description": f"Solves the heat equation. {MARKUP}", "homepage": "javascript:alert(1)"}
    builder.install("Heat/1.9", **about)
    builder.install("Heat/1.10", subdir=HASWELL, evidence="compiled", **about)
    builder.install("Secret", subdir=COMMON)
    builder.install("zlib", subdir=COMMON, description="Compresses.")
    # A catalogue that ran module files would fail on this one.
    builder.tree(COMMON).module_file("zlib/1.0").write_text(f'io.open("{tmp_path}/ran", "w")\n')
    repo = SiteRepository(tmp_path / "site", builder)
    repo.configure("[modules]", "hidden = ['Secret/1.0']", f"deprecated = {{'Heat/1.9' = '{MARKUP}'}}")
    succeeded(repo.archstack("init"))
    (tmp_path / "ran").unlink(missing_ok=True)
    succeeded(builder.archstack("catalogue", "--out", tmp_path / "pages"))
    assert not (tmp_path / "ran").exists()
    return builder, tmp_path / "pages"


def test_a_user_searches_and_opens_a_page_by_keyboard_on_a_phone(catalogue, browser):
    browser.open(catalogue[1] / "index.html", width=360)
    assert browser.value(ROWS) == ["Heat", "zlib"]
    assert browser.value(FITS)
    wait_for(lambda: browser.value("document.activeElement.id") == "words")
    browser.type("EQUATION 1.10")
    assert browser.value(ROWS) == ["Heat"]
    assert browser.value("document.querySelector('[role=status]').textContent") == "1 of 2."
    browser.type(ENTER)
    wait_for(lambda: browser.value("document.title") == "Heat")
    text = browser.value("document.body.innerText")
    assert text.index("module load Heat/1.10") < text.index("module load Heat/1.9")
    assert all(words in text for words in (f"equation. {MARKUP}", f"Deprecated. {MARKUP}", "Licence: MIT", "compiled"))
    assert browser.value("document.querySelectorAll('script, img, a[href^=javascript]').length") == 0
    assert browser.value(FITS)
    browser.type(TAB + ENTER)
    wait_for(lambda: browser.value("document.activeElement.id") == "words")
    browser.type(f"{TAB}any")
    assert browser.value(ROWS) == ["zlib"]


def test_a_mirror_has_the_same_catalogue(catalogue, signer, tmp_path):
    builder, folder = catalogue
    for target in ("generic", "haswell"):
        succeeded(builder.pack(target=target))
    succeeded(mirror(tmp_path / "mirror", signer, *builder.out.iterdir()))
    # A mirror's sizes count the module file too.
    texts = (
        re.sub(r',"size":\d+', "", (each / "catalogue.json").read_text()) for each in (folder, tmp_path / "mirror")
    )
    own, mirrored = map(json.loads, texts)
    assert own == mirrored
    assert [each["evidence"] for each in own["software"][0]["versions"]] == [{HASWELL: "compiled"}, {GENERIC: "tested"}]
    (folder / "catalogue.json").unlink()
    refused(builder.archstack("catalogue", "--out", folder), "is no catalogue")


def test_among_3000_only_the_first_rows_are_laid_out_and_all_are_searched(browser, tmp_path):
    offers = [Offer(f"Pkg{number}/1.0", cpu.path, "tested", 1) for number in range(3000) for cpu in CPUS[:15]]
    pages.write(tmp_path, "2026.12", offers, ModuleRules())
    browser.open(tmp_path / "index.html")
    assert len(browser.value(ROWS)) == 200
    wait_for(lambda: browser.value("document.activeElement.id") == "words")
    browser.type("pkg999")
    assert browser.value(ROWS) == ["Pkg999"]
