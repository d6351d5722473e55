# The CUDA runtime and libraries that PyTorch calls, on top of the stand-in driver.
