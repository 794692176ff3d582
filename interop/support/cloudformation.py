"""Builds CloudFormation templates, deploys stacks and waits for them."""

import json

from harness.process import wait_until


def template(**resources):
    return json.dumps({"Resources": resources})


def database(name, **more):
    return {"Type": "AWS::Glue::Database", "Properties": {"DatabaseInput": {"Name": name, **more}}}


def table(database_name, **more):
    properties = {"DatabaseName": database_name, "TableInput": {"Name": "t", **more}}
    return {"Type": "AWS::Glue::Table", "Properties": properties}


def reasons(who, stack):
    events = who.cloudformation.describe_stack_events(StackName=stack)["StackEvents"]
    return str([it["ResourceStatusReason"] for it in events if "ResourceStatusReason" in it])


def wait_for_stack(who, stack):
    def describe():
        return who.cloudformation.describe_stacks(StackName=stack)["Stacks"][0]

    wait_until(lambda: not describe()["StackStatus"].endswith("IN_PROGRESS"), "the stack")
    return describe()


def expect_status(who, stack, status):
    found = wait_for_stack(who, stack)
    assert found["StackStatus"] == status, reasons(who, stack)
    return found


def deploy(who, verb, body, status, **request):
    stack = getattr(who.cloudformation, f"{verb}_stack")(StackName="s", TemplateBody=body, **request)["StackId"]
    return expect_status(who, stack, status)
