"""One module for each stage of dvc.yaml. Each reads params, calls the library and writes outputs."""
