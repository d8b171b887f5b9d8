"""From trained weights to a small ONNX model: pruning, export and INT8 quantization."""
