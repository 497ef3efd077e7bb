"""The catalogue, in a real browser."""

import json
import os
import re
import shutil
import sys

import pytest

from archstack.catalogue import Listing, Offer, pages
from archstack.model.repository import ModuleRules
from archstack.model.targets import CPUS
from archstack.plumbing.files import write_atomically
from archstack.stack.layout import Tree
from tests import hosts
from tests.binaries import User, mirror
from tests.binaries.browser import ENTER, TAB, Browser
from tests.publishing import COMMON, GENERIC, HASWELL, Builder
from tests.repositories import SiteRepository
from tests.support import InstalledStack, refused, run, succeeded, wait_for, write_tool

MARKUP = '"><script>document.title = "run"</script><img src=x> & $(words)'
ROWS = "[...document.querySelectorAll('#list > :not([hidden]) a')].map(link => link.textContent)"
MODULES = "[...document.querySelectorAll('#list li:not([hidden])')].map(item => item.innerText.trim())"
COMMANDS = "[...document.querySelectorAll('section:not([hidden]) pre')].map(block => block.innerText)"
FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    made = Browser(tmp_path_factory.mktemp("browser"))
    yield made
    made.close()


def choose(browser, part, words):
    """Pick the entry of a list whose text has these words."""
    browser.value(f"""(list => {{
        list.value = [...list.options].find(option => option.text.includes({words!r})).value;
        list.dispatchEvent(new Event("input"));
    }})(document.getElementById({part!r}))""")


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
    builder.install("ByHand", subdir=COMMON)
    builder.tree(COMMON).module_file("ByHand/.modulerc").write_text('hide_version("ByHand/1.0")\n')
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
    assert browser.value(MODULES) == ["Heat/1.10 compiled", "Heat/1.9 deprecated", "zlib/1.0"]
    browser.type("EQUATION 1.10")
    assert browser.value(ROWS) == ["Heat"]
    assert browser.value("document.querySelector('[role=status]').textContent") == "1 of 2."
    browser.type(ENTER)
    wait_for(lambda: browser.value("document.title") == "Heat")
    text = browser.value("document.body.innerText")
    assert text.index("module load Heat/1.10") < text.index("module load Heat/1.9")
    assert all(words in text for words in (f"equation. {MARKUP}", f"Deprecated. {MARKUP}", "Licence: MIT", "compiled"))
    assert browser.value("document.querySelectorAll('main script, img, a[href^=javascript]').length") == 0
    assert browser.value(FITS)
    browser.type(TAB + ENTER)
    wait_for(lambda: browser.value("document.activeElement.id") == "words")
    choose(browser, "cpu", "Any other")
    assert browser.value(MODULES) == ["Heat/1.9 default deprecated", "zlib/1.0 default"]
    choose(browser, "cpu", "AMD Milan")
    browser.value("document.querySelector('#list a').click()")
    wait_for(lambda: browser.value("document.title") == "Heat")
    assert browser.value("document.getElementById('cpu').value") == "x86_64/amd/zen3"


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
    refused(builder.archstack("catalogue", "--out", tmp_path / "mirror"), "is a mirror")
    (folder / "catalogue.json").unlink()
    refused(builder.archstack("catalogue", "--out", folder), "is no catalogue")


def test_among_3000_only_the_first_rows_are_laid_out_and_all_are_searched(browser, tmp_path):
    offers = [Offer(f"Pkg{number}/1.0", cpu.path, "tested", 1) for number in range(3000) for cpu in CPUS[:15]]
    pages.write(tmp_path, [Listing("2026.12", offers, ModuleRules())], "2026.12")
    browser.open(tmp_path / "index.html")
    assert len(browser.value(ROWS)) == 200
    wait_for(lambda: browser.value("document.activeElement.id") == "words")
    browser.type("pkg999")
    assert browser.value(ROWS) == ["Pkg999"]


def test_search_puts_names_first_and_ignores_accents(browser, tmp_path):
    about = {"ASE": "Python tools.", "Biopython": "", "Python": "", "Python-bundle": "", "Solver": "Schrödinger."}
    about |= {"Long": "x" * 500, "Listed": "It has:\n - one\n   part\n - two"}
    offers = [Offer(f"{name}/1", COMMON, "tested", 1, text) for name, text in about.items()]
    pages.write(tmp_path, [Listing("1", offers, ModuleRules())], "1")
    for words, found in {"python": ["Python", "Python-bundle", "Biopython", "ASE"], "schrodinger": ["Solver"]}.items():
        browser.open(tmp_path / "index.html", width=360)
        assert "x" * 100 in browser.value("document.body.innerText")
        assert browser.value(FITS)
        wait_for(lambda: browser.value("document.activeElement.id") == "words")
        browser.type(words)
        assert browser.value(ROWS) == found
    browser.open(tmp_path / pages.page_of("Listed"))
    assert "It has:\n\n- one part\n\n- two" in browser.value("document.body.innerText")


def test_a_node_is_shown_the_description_of_its_own_version(browser, tmp_path):
    trees = {"For AMD.": "amd/gfx90a", "For NVIDIA.": "nvidia/cc80"}
    offers = [Offer(f"App/1-{text[4]}", f"{GENERIC}/accel/{gpu}", "tested", 1, text) for text, gpu in trees.items()]
    pages.write(tmp_path, [Listing("1", offers, ModuleRules())], "1")
    for page in ("index.html", pages.page_of("App")):
        for gpu, text in {"MI250": "For AMD.", "A100": "For NVIDIA."}.items():
            browser.open(tmp_path / page)
            choose(browser, "cpu", "Milan")
            choose(browser, "gpu", gpu)
            assert re.findall(r"For [A-Z]+\.", browser.value("document.body.innerText")) == [text]


def test_each_version_has_pages_and_loses_them_when_it_goes(tmp_path):
    old, new = (Listing(each, [Offer(f"App/{each}", COMMON, "tested", 1)], ModuleRules()) for each in ("1", "2"))
    page = pages.page_of("App")
    pages.write(tmp_path, [old, new], "1")
    assert "App/1 --allowed-signers" in (tmp_path / page).read_text()
    assert "App/2 --stack-version 2 --allowed-signers" in (tmp_path / "versions/2" / page).read_text()
    pages.write(tmp_path, [new], "2")
    assert "App/2 --allowed-signers" in (tmp_path / page).read_text()
    assert [path for path in (tmp_path / "versions").rglob("*") if path.is_file()] == []


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A stack with CPU and GPU trees, a site's own modules, an alias, and versions that are hard to order."""
    stack = InstalledStack(tmp_path_factory.mktemp("cluster") / "root")
    zen3, zen4 = "x86_64/amd/zen3", "x86_64/amd/zen4"
    modules = {
        COMMON: ["Tool/1.9", "Tool/1.10rc1", "Tool/main", "Lib/2.0-GCC-13", "Old/1", "Old/2"],
        GENERIC: ["App/1.0", "Lib/2.0.1"],
        HASWELL: ["App/1.0", "App/3.0", "Tool/1.10"],
        zen3: ["App/2.0-foss-2023a", "App/2.0-foss-2023b", "OnMilan/1"],
        zen4: ["App/1.0", "OnGenoa/1"],
        f"{zen3}/accel/nvidia/cc80": ["App/2.0-foss-2023a-CUDA-12", "Ampere/1"],
        f"{HASWELL}/accel/nvidia/cc90": ["Hopper/1"],
        f"{GENERIC}/accel/amd/gfx90a": ["Instinct/1"],
    }
    for tree, names in modules.items():
        for name in names:
            hosts.add_module(stack, tree, name)
    stack.tree(COMMON).module_file("Old/.modulerc").write_text('hide_version("Old/2")\n')
    stack.tree(COMMON).module_file("Old/latest").write_text('local root = "/x/software/Old/1"\n')
    own = Tree(stack.layout.host_injections / stack.layout.version, HASWELL).module_file("Own/1")
    write_atomically(own, "")
    succeeded(stack.archstack("init"))
    succeeded(stack.archstack("catalogue", "--out", stack.root.with_name("pages")))
    return stack


@pytest.mark.parametrize(
    ("cpu", "description", "gpu", "capability"),
    [
        ("Milan", "linux-ubuntu20.04-zen3", "None", None),
        ("Milan", "linux-ubuntu20.04-zen3", "A100", "8.0"),
        ("Genoa", "linux-rocky8.5-zen4", "L40S", "8.9"),
        ("Genoa", "linux-rocky8.5-zen4", "MI250", None),
        ("Cascade Lake", "linux-centos7-cascadelake", "H100", "9.0"),
        ("Haswell", "linux-rhel7-haswell", "A100", "8.0"),
        ("Any other", "linux-rhel7-ivybridge", "V100", "7.0"),
    ],
)
def test_a_node_is_shown_what_lmod_offers_it(cluster, browser, tmp_path, cpu, description, gpu, capability):
    browser.open(cluster.root.with_name("pages") / "index.html", width=360)
    choose(browser, "cpu", cpu)
    choose(browser, "gpu", gpu)
    shown = [line.split() for line in browser.value(MODULES)]
    assert browser.value(FITS)

    node = hosts.cpu(tmp_path, description) | hosts.nvidia_gpus(tmp_path, *filter(None, [capability]))
    if gpu == "MI250":
        node |= hosts.amd_gpus(tmp_path, 90010)
    listing = succeeded(cluster.run("module -t avail 2>&1", modules=[], env=node)).stdout
    available = {line for line in listing.splitlines() if re.fullmatch(r"(?!archstack)\w+/[\w.-]+", line)}
    assert {words[0] for words in shown} == available
    defaults = [words[0] for words in shown if "default" in words]
    names = sorted({module.partition("/")[0] for module in available})
    loaded = succeeded(cluster.run("echo $LOADEDMODULES", modules=names, env=node)).stdout
    assert sorted(loaded.strip().split(":")) == sorted(defaults)


def test_the_commands_of_a_page_work_when_pasted(catalogue, browser, signer, tmp_path):
    builder, folder = catalogue
    browser.open(folder / pages.page_of("zlib"))
    builder.install("zlib", subdir=COMMON, description="Compresses.")
    (commands,) = browser.value(COMMANDS)
    assert succeeded(run(["bash", "-ec", f"{commands}\ntool"])).stdout == "zlib\n"

    succeeded(builder.pack())
    succeeded(mirror(tmp_path / "it's a mirror", signer, *builder.out.iterdir()))
    browser.open(tmp_path / "it's a mirror" / pages.page_of("zlib"))
    (commands,) = browser.value(COMMANDS)
    (home := tmp_path / "home").mkdir()
    shutil.copy(signer.allowed, home / "allowed_signers")
    variables = User(home, "", signer).variables
    write_tool(home / "bin", "archstack", f'exec {sys.executable} -m archstack "$@"')
    variables["PATH"] = f"{home / 'bin'}:{os.environ['PATH']}"
    assert "zlib\n" in succeeded(run(["bash", "-ec", f"{commands} <<<tool"], env=variables, cwd=home)).stdout
