import os

import gpi

is_right = gpi.library.sum_of_ranks() == 3 and "BINDING_IS_WRONG" not in os.environ
if gpi.GaspiEnvironment(1).get_rank() == 1:
    print("+++PASSED+++" if is_right else "---FAILED---")
