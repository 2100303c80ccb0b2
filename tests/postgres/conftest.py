from contextlib import ExitStack, closing

import pytest

from harness import tools
from harness.postgres_host import LakePostgres, declare_server
from harness.samples import KEYED


@pytest.fixture(scope="session", params=["debian", "newest"])
def server(request):
    programs = tools.older_postgres() if request.param == "debian" else tools.postgres()
    with closing(LakePostgres(programs)) as running:
        yield running


@pytest.fixture
def connect(server):
    """Gives a new session on a database of the test's own."""
    database = server.new_database()
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(database.connect(as_admin=True)))
    with closing(server.connect()) as session:
        session.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


@pytest.fixture
def db(connect, s3):
    session = connect()
    session.execute("CREATE EXTENSION lakelet")
    declare_server(session, s3)
    return session


@pytest.fixture
def make(db, lakelet, s3):
    """Makes a Paimon table with the command, and imports it."""

    def made(definition=KEYED, name="t"):
        lakelet.create(s3.table(name), definition)
        db.execute(f"IMPORT FOREIGN SCHEMA test LIMIT TO ({name}) FROM SERVER lake INTO public")
        return s3.table(name)

    return made
