"""XLA, through jaxlib."""

from oracles.tracker import Tracker

TRACKER = Tracker(
    "XLA",
    versions="System info",
    repository="jax-ml/jax",
    template="bug-report.yml",
    also_searched=("openxla/xla",),
)
