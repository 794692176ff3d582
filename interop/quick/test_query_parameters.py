"""The values of `ExecutionParameters` show only in their query's results."""

from support.athena import QUERY, Sql, fails


def test_nobody_gets_them_back(root):
    ann, bo = root.user("ann", QUERY), root.user("bo", QUERY)
    sql = Sql(ann)
    assert sql("SELECT ?", ExecutionParameters=["'planted'"]) == [["planted"]]
    with fails("INVALID_CAST_ARGUMENT", "planted"):
        sql("SELECT CAST(? AS integer)", ExecutionParameters=["'planted'"])
    ids = ann.athena.list_query_executions()["QueryExecutionIds"]
    for who in (ann, bo, root):
        queries = who.athena.batch_get_query_execution(QueryExecutionIds=ids)["QueryExecutions"]
        queries += [who.athena.get_query_execution(QueryExecutionId=it)["QueryExecution"] for it in ids]
        assert len(queries) == 6 and not any("ExecutionParameters" in it for it in queries)
        assert who is ann or "planted" not in str(queries)
    root.server.stop()
    root.server.start()
    audit = root.command("audit", "--json").stdout
    assert "StartQueryExecution" in audit and "planted" not in audit + root.server.log.read_text()
