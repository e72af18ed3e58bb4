"""The same jobs on a Spark DataFrame, whose rows stay on the executors.

`columns` compiles a policy. `frames` serves a DataFrame as the parts of an experiment, which `experiment`
describes. `search` caches each part as a block of clause bits and gains, on which `engine` takes the
optimizer's sums; `jobs` runs them.
"""
