"""Models that were trained elsewhere, and came as ONNX files."""
