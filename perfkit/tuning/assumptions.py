"""The figures that the cost model takes as stated, not fitted. Cheap to import, for `--help`."""

CANDIDATES_PER_PROBLEM = 1339 / 51  # as published for YOLO26m
GENERATE_GB_S = 1.0  # MIGraphX's single-threaded xorshift generator
COPY_GB_S = 10.0  # from pageable memory to the device
FILL_GB_S = 2000.0  # splitmix64 on the device, which runs at the speed of its memory
SPLIT_K_PCT = 10.0
# How far another model's kernels may stray from the fitted one's; see benchmarks/tuning_model.py.
TRANSFER_FACTOR = 2.0
