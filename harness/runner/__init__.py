"""Runners: processes that only lower and execute, so that a crash, hang or leak costs one case.

`client` is the task's end. `boot` starts a `zygote` under any interpreter. The zygote imports the framework,
runs nothing, and forks a `server` on request.
"""
