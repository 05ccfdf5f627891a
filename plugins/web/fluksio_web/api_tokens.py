"""This plugin's one table: the tokens that open the API."""

from pathlib import Path

from sqlalchemy import MetaData

from fluksio_core.interfaces import Tables
from fluksio_core.tokens import token_table

metadata = MetaData()
api_tokens = token_table("tokens", metadata)
TABLES = Tables("web", metadata, Path(__file__).with_name("migrations"), head="web_1")
