"""An EasyBuild software stack, built once per CPU and GPU target and served through Lmod."""

__version__ = "0.1.0"
