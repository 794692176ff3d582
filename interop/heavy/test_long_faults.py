from harness.postgres import Postgres
from support.crashes import kill_the_server, restart_postgres_under_two_nodes


def test_a_hundred_kills_lose_nothing(tmp_path, new_store):
    kill_the_server(tmp_path, new_store(), kills=100)


def test_a_hundred_restarts_of_postgres_lose_nothing(tmp_path):
    with Postgres() as postgres:
        restart_postgres_under_two_nodes(tmp_path, postgres, restarts=100)
