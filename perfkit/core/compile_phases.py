"""The names in the `phase` column of a compile, apart from those of MIGraphX's other passes."""

WALL = "wall"  # a whole compile
COMMAND = "command"  # a whole driver command that did more than compile
COMPILE_OPS = "gpu::compile_ops"  # the pass that compiles the candidate kernels and tunes them
LAUNCH = "launch"  # one launch of each of a problem's candidates, as a trace times them
