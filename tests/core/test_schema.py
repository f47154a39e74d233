from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import mitostudy.server
import mitostudy.worker  # noqa: F401
from mitostudy.core.database import Table, engine
from mitostudy.core.migrate import migrate


def test_the_migrations_make_the_tables_that_the_code_expects(site):
    migrate()
    with engine().connect() as connection:
        ours = {"include_name": lambda name, kind, _: kind != "table" or name in Table.metadata.tables}
        assert compare_metadata(MigrationContext.configure(connection, opts=ours), Table.metadata) == []
