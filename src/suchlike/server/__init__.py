"""A model over HTTP, and a page to look at it with. See docs/serving.md.

`running` and `keeper` are the parent process, and `app` is what each worker runs.
"""
