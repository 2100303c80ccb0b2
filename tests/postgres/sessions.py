import psycopg
import pytest


def rows(session, query="SELECT * FROM t ORDER BY 1"):
    return session.execute(query).fetchall()


def error(session, statement):
    with pytest.raises(psycopg.Error) as caught:
        session.execute(statement)
    return caught.value
