"""What runs inside an image. It needs only torch, numpy, psutil and threadpoolctl."""
