import tensorflow as tf


class ComprexOptimizer(tf.keras.optimizers.Optimizer):
    def _aggregate_gradients(self, grads_and_vars):
        averaged_gradients = []
        averaged_gradients += (gradient for gradient, _ in grads_and_vars)
        return averaged_gradients
