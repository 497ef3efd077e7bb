import ctypes
import os

import tensorflow

library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "./lib/libtfGPIOps.so"))


class RingAllreduceOp:
    def __init__(self, environment):
        pass

    def setup(self, size, tag):
        pass

    def __call__(self, tensor):
        return tensorflow.constant([library.sum_of_ranks() + ("OPERATION_IS_WRONG" in os.environ)] * len(tensor))
