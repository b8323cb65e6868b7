"""A model as SQL or ONNX. Both are written from one description of its arithmetic."""
