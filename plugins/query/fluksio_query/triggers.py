"""The database itself notes which runs changed, so the index misses no writer's change.

A revision that rebuilds the table `runs` drops its triggers, and must call `follow_runs` again.
"""

from sqlalchemy import Connection

# A result and the times change only together with the status.
WATCHED = ("status", "status_reason", "code_digest", "origin_commit")
CHANGED = " OR ".join(f"OLD.{column} <> NEW.{column}" for column in WATCHED)
NOTE = "INSERT INTO query_due VALUES ({run}.seq, {mark}) ON CONFLICT DO NOTHING;"
INHERIT = (
    "INSERT INTO query_annotations SELECT NEW.id, name, tags, note FROM query_annotations "
    "WHERE run_id = NEW.parent_id;"
)
# Each has a name, an event, a condition, the row that it concerns, and what it does.
TRIGGERS = (
    ("query_added", "INSERT", "", "NEW", NOTE),
    ("query_changed", f"UPDATE OF {', '.join(WATCHED)}", f"WHEN ({CHANGED})", "NEW", NOTE),
    ("query_deleted", "DELETE", "", "OLD", NOTE),
    ("query_retried", "INSERT", "WHEN (NEW.cause = 'retry')", "NEW", INHERIT),
)


def follow_runs(connection: Connection) -> None:
    """From now on, and for the runs that are there already."""
    execute = connection.exec_driver_sql
    for name, happening, condition, run, action in TRIGGERS:
        head = f"CREATE TRIGGER {name} AFTER {happening} ON runs FOR EACH ROW {condition}"
        if connection.dialect.name == "sqlite":  # it has one writer at a time
            execute(f"{head} BEGIN {action.format(run=run, mark=0)} END")
        else:
            body = f"BEGIN {action.format(run=run, mark='txid_current()')} RETURN NULL; END"
            execute(
                f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger "
                f"LANGUAGE plpgsql AS $$ {body} $$"
            )
            execute(f"{head} EXECUTE FUNCTION {name}()")
    execute("INSERT INTO query_due SELECT seq, 0 FROM runs WHERE true ON CONFLICT DO NOTHING")
