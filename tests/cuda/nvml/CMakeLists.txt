# The stand-in NVML.
