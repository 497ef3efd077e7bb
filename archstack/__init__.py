"""An EasyBuild software stack, built once per CPU and GPU target and served through Lmod."""

from archstack import old_names

__version__ = "0.1.0"

old_names.install()
