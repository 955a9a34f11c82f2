import os

from hypothesis import settings

# One thread, as in the pipeline's workers. Set before torch or NumPy load.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
