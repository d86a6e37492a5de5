"""The compiler for users' code, which gives Python's and NumPy's answers or refuses.

`allowed.py` lists what that code may use, and says who makes each call. Operators and common NumPy
calls have rules (`rules.py`) that compile straight to loops, since Numba's own versions take
seconds each to compile and allocate at every step. `pipeline.py` ties the steps together.
"""
