"""SQL, Python, ONNX, PMML and tables. Each reads a model and nothing else."""
