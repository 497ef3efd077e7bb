"""Give easyblocks the class SourceNeeds, also under an EasyBuild whose Python has no archstack installed."""

import sys
from pathlib import Path

# EasyBuild imports easyblocks before it loads the hooks, which would put archstack on the path.
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from archstack.eb.sources.edits import SourceNeeds as SourceNeeds
