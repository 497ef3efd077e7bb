from keras import comprex_optimizer

print(comprex_optimizer.ComprexOptimizer()._aggregate_gradients([("gradient", "variable")]))
