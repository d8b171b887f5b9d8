"""From a bundle and an image to a verdict, on numpy, OpenCV, ONNX Runtime and two image readers."""
