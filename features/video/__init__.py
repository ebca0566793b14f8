"""A clip's frames: decoding, shots and optical flow."""
