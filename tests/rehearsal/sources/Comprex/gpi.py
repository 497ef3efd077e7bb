import ctypes
import os
from pathlib import Path

library = ctypes.CDLL(str(Path(__file__).parent / "lib/libPyGPI.so"))


class GaspiEnvironment:
    def __init__(self, size):
        pass

    def get_rank(self):
        return int(os.environ["GASPI_RANK"])

    def barrier(self):
        pass
