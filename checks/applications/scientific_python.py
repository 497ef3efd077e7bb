"""Print results of NumPy, SciPy and pandas that are known exactly."""

import numpy
import pandas
import scipy.integrate
import scipy.linalg
import scipy.sparse.linalg

# Large enough for the BLAS to use its tuned kernels and its threads.
size = 400
second_differences = 2 * numpy.eye(size) - numpy.eye(size, k=1) - numpy.eye(size, k=-1)
print("Determinant =", numpy.linalg.det(second_differences))
print("Trace of square =", numpy.trace(second_differences @ second_differences))
print("Sum of eigenvalues =", scipy.linalg.eigvalsh(second_differences).sum())
sparse = scipy.sparse.csc_matrix(second_differences)
print("Largest of solution =", scipy.sparse.linalg.spsolve(sparse, numpy.ones(size)).max())
print("Peak of spectrum =", abs(numpy.fft.fft(numpy.cos(2 * numpy.pi * 5 * numpy.arange(1024) / 1024))[5]))
print("Integral =", scipy.integrate.quad(numpy.sin, 0, numpy.pi)[0])
numbers = pandas.Series(range(100))
print("Sum of group =", numbers.groupby(numbers % 10).sum()[3])
