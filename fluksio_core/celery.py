"""For `celery -A fluksio_core worker -Q fluksio.runs`, set up by the FLUKSIO_* variables."""

from fluksio_core.executor.standalone import standalone_app

app = standalone_app()
