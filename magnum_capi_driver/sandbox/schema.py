"""Creates Magnum's tables from its models, since its migrations do not run on SQLite."""

import sys

import sqlalchemy
from magnum.db.sqlalchemy import models

if __name__ == "__main__":
    models.Base.metadata.create_all(sqlalchemy.create_engine(sys.argv[1]))
