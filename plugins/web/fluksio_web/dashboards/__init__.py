"""Dashboards: their documents, their store and their routes."""
