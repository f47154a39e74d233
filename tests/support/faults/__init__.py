"""The fault run: raters and an organiser work on while the servers, the workers and the database are killed.

benchmarks/faults.py runs it in full, and tests/operations/test_faults.py briefly.
"""
