"""Assertions that an AWS call fails with a given error."""

import contextlib

import pytest
from botocore.exceptions import ClientError


@contextlib.contextmanager
def refused(code, message="", status=400):
    with pytest.raises(ClientError) as caught:
        yield
    reply = caught.value.response
    assert (reply["Error"]["Code"], reply["ResponseMetadata"]["HTTPStatusCode"]) == (code, status), reply["Error"]
    assert message in reply["Error"]["Message"]


def denied(message="", status=400):
    return refused("AccessDeniedException", message, status)
