"""FOCAL's objective, at the path that the manual has always given for it."""

from omrl_core.methods.focal.objective import Metric as Metric
