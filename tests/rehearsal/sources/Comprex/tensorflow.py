"""Stands in for TensorFlow 2.13, where the optimisers of 2.3 are `legacy`."""

from types import SimpleNamespace as Namespace

keras = Namespace(optimizers=Namespace(legacy=Namespace(Optimizer=object)))


class constant(list):
    def numpy(self):
        return self
