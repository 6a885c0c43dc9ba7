"""The test of a job whose work should grow no faster than its input."""

from collections.abc import Callable

from .rig import Check, Job, Rig, against

GROWTH = 4
# Linear is 4, and the product of the inputs is 16; the margin is for caches and logarithms.
MOST_SLOWDOWN = 6


def growth(rig: Rig, name: str, count: int, job: Callable[[int], Job]) -> Check:
    small_s, large_s = rig.cpu_seconds(job(count), job(count * GROWTH))
    return Check(f"{name}: CPU at {GROWTH}n", large_s / small_s, "x", against(large_s, small_s), most=MOST_SLOWDOWN)
