"""The prebuilt base, with real software on it."""

import hashlib

from tests.support import write_recipe

GCCCORE = "{'name': 'GCCcore', 'version': '12.3.0'}"
# With this in its recipe, software is built for each target.
TUNED = "unsupported_targets = {'a64fx': 'it is a test'}"


def write_project(folder, name, files, body="", easyblock="MakeCp", toolchain=GCCCORE, program="app"):
    """A recipe whose sources are these files, and that installs one program."""
    for file, text in files.items():
        (folder / file).write_text(text)
    sources = [{"filename": file, "extract_cmd": "cp %s ."} for file in files]
    body += f"\nchecksums = {[hashlib.sha256(text.encode()).hexdigest() for text in files.values()]}"
    body += f"\nsources = {sources}\nsanity_check_paths = {{'files': ['bin/{program}'], 'dirs': []}}\n"
    body += f"files_to_copy = [([{program!r}], 'bin')]" if easyblock == "MakeCp" else ""
    return write_recipe(folder, name, body, easyblock, toolchain, "" if toolchain == "SYSTEM" else "-GCCcore-12.3.0")
