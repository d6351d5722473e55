"""Tells sprof what a job is doing. Without `sprof record`, all of it does nothing."""

from sprof._regions import Region, pause, region, resume, step

__all__ = ["Region", "pause", "region", "resume", "step"]
