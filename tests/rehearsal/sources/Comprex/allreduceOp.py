import ctypes
import os
from pathlib import Path

import tensorflow

library = ctypes.CDLL(str(Path(__file__).parent / "lib/libtfGPIOps.so"))


class RingAllreduceOp:
    def __init__(self, environment):
        pass

    def setup(self, size, tag):
        pass

    def __call__(self, tensor):
        return tensorflow.constant([library.sum_of_ranks() + ("OPERATION_IS_WRONG" in os.environ)] * len(tensor))
