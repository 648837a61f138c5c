"""Each lab's jobs, and the checks that add up to its 100 points."""

from . import hardware, software

LABS = software.LABS + hardware.LABS
