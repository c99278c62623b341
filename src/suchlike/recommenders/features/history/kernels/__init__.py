"""Compiled loops over a few queries at a time.

The engine plans for a whole matrix, which takes longer than one query's answer may. These need
no set-up, and no row's result depends on the rows beside it.
"""
