"""The routes under /api/v1. Each module adds its own to the blueprint that it is given."""
