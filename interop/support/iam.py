"""IAM policy documents and service roles."""

import json

ALLOW_ALL = {"Effect": "Allow", "Action": "*", "Resource": "*"}


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": list(statements)})


def trust(principal, **more):
    actions = ["sts:AssumeRole", "sts:TagSession"]
    return policy({"Effect": "Allow", "Principal": {"AWS": principal}, "Action": actions, **more})


GLUE_TRUST = policy({"Effect": "Allow", "Principal": {"Service": "glue.amazonaws.com"}, "Action": "sts:AssumeRole"})


def service_role(root, name, *statements):
    arn = root.iam.create_role(RoleName=name, AssumeRolePolicyDocument=GLUE_TRUST)["Role"]["Arn"]
    root.iam.put_role_policy(RoleName=name, PolicyName="own", PolicyDocument=policy(*statements))
    return arn
