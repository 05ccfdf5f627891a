"""What a run was made of: reproducing and comparing it, lineage, and freeing space."""


class Plugin:
    pass
