"""The resources and principals of Lake Formation requests."""


def database(name, **more):
    return {"Database": {"Name": name, **more}}


def table(database_name, name, **more):
    return {"Table": {"DatabaseName": database_name, "Name": name, **more}}


def some_columns(database_name, name, only=None, without=None, **more):
    choice = {"ColumnNames": only} if only else {"ColumnWildcard": {"ExcludedColumnNames": without}}
    return {"TableWithColumns": {"DatabaseName": database_name, "Name": name, **choice, **more}}


def tagged(kind, **tags):
    expression = [{"TagKey": key, "TagValues": values.split("|")} for key, values in tags.items()]
    return {"LFTagPolicy": {"ResourceType": kind, "Expression": expression}}


def principal(who):
    return {"DataLakePrincipalIdentifier": getattr(who, "arn", who)}
