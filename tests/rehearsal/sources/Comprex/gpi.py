import ctypes
import os

library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "./lib/libPyGPI.so"))


class GaspiEnvironment:
    def __init__(self, size):
        pass

    def get_rank(self):
        return int(os.environ["GASPI_RANK"])

    def barrier(self):
        pass
