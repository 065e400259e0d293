"""The servers, clients and measurements of `benchmarks/load.py`."""
