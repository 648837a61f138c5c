"""Each lab's jobs, and the checks that add up to its 100 points."""

from . import hardware, projects, software

LABS = sorted(software.LABS + hardware.LABS + projects.LABS, key=lambda lab: int(lab.name.split("-")[0]))
