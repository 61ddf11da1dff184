"""From a float network to int8 TFLite and ONNX, and back. Start reading at `export.py`."""
