"""The failures that the command line reports in one line, each with its exit status."""


class Failure(Exception):
    status: int


class BadInput(Failure):
    status = 2


class RunFailed(Failure):
    status = 3
