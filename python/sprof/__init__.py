"""sprof from inside a job.

`region`, `step`, `pause` and `resume` tell sprof what the job is doing, and do nothing while it
is not recording. `profile` and the %%sprof magic record a process that sprof did not start.
"""

from sprof._profile import profile
from sprof._program import ProfileError
from sprof._regions import Region, pause, region, resume, step

__all__ = ["ProfileError", "Region", "pause", "profile", "region", "resume", "step"]


def load_ipython_extension(shell: object) -> None:
    """Called by `%load_ext sprof`."""
    from sprof._magic import register

    register(shell)
