"""Executes runs through Celery. Nothing outside this package imports Celery."""
