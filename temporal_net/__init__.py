"""TempSAL: saliency of an image, slice by slice in time."""
