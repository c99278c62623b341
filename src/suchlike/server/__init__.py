"""A model over HTTP, and a page to look at it with. See docs/serving.md.

`main` and `watcher` run in the parent process, and `app` in each worker.
"""
