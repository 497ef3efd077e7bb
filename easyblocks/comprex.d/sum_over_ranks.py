"""Sum a tensor over two ranks with one of ComprEx's TensorFlow operations."""

import allreduceOp
import comprex_keras.comprex_optimizer  # noqa: F401
import gpi
import tensorflow

environment = gpi.GaspiEnvironment(2**20)
operation = allreduceOp.RingAllreduceOp(environment)
operation.setup(8, tag=1)
total = operation(tensorflow.constant([environment.get_rank() + 1.0] * 8))
print("+++ PASSED +++" if list(total.numpy()) == [3.0] * 8 else f"FAILED: the sum is {total}", flush=True)
environment.barrier()
# The operation uses the environment's memory, and holds no reference to it.
del operation
