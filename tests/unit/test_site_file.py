import pytest

from archstack.errors import InputError
from archstack.model.targets import parse_target
from archstack.schedulers.site_file import SiteFile

TEXT = """\
format: 1
slurm:
  defaults:
    partition: build
    time: 1:00:00
    options: [--exclusive]
  targets:
    Zen3:
      constraint: milan&ib
      partition: amd
    cc80:
      partition: gpu
      gpus: a100:1
      constraint:
    x86_64/amd/zen3/accel/nvidia/cc80:
      gpus: 2
"""


def read(tmp_path, text):
    (tmp_path / "site.yml").write_text(text)
    return SiteFile.read(tmp_path / "site.yml")


@pytest.mark.parametrize(
    ("target", "arguments"),
    [
        (None, {"--partition=build"}),
        ("haswell", {"--partition=build"}),
        ("zen3", {"--partition=amd", "--constraint=milan&ib"}),
        ("zen2/cc80", {"--partition=gpu", "--gres=gpu:a100:1"}),
        ("zen3/cc80", {"--partition=gpu", "--gres=gpu:2"}),
    ],
)
def test_the_most_specific_entry_wins_key_by_key(tmp_path, target, arguments):
    found = read(tmp_path, TEXT).sbatch_arguments(target and parse_target(target))
    assert sorted(found) == sorted({"--time=1:00:00", "--exclusive", *arguments})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("partition: amd", "partiton: amd", "line 10: unknown key 'partiton'. Did you mean 'partition'"),
        ("Zen3:", "zen33:", "Unknown target 'zen33'. Did you mean 'zen3'"),
        ("    cc80:", "    amd/zen3:", "already listed"),
        ("format: 1", "format: 2", "line 1: this archstack reads format 1"),
        ("[--exclusive]", "[script.sh]", "line 6: 'script.sh' is not a long sbatch option"),
        ("gpus: 2", "gpus: [2]", "line 16: gpus is ['2']. Give a text"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, TEXT.replace(old, new))
    assert message in str(caught.value)
