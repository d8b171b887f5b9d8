"""Image operations: decoding, bit depth, resizing, enhancement, degradation and drawing."""
