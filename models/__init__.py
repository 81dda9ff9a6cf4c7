"""Text in, probability out. Internal: the public names are those that `pinose` exports."""

import os

# torch reads this as it is imported. Otherwise it builds some CUDA kernels at first use, which needs a C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
