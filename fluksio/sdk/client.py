"""A Python client of the HTTP API."""

from fluksio.errors import ApiError
from fluksio.sdk.calls import Json
from fluksio.sdk.calls.access import AccessCalls
from fluksio.sdk.calls.artifacts import ArtifactCalls
from fluksio.sdk.calls.checkpoints import CheckpointCalls
from fluksio.sdk.calls.dashboards import DashboardCalls
from fluksio.sdk.calls.exports import ExportCalls
from fluksio.sdk.calls.flows import FlowCalls
from fluksio.sdk.calls.images import ImageCalls
from fluksio.sdk.calls.live import LiveCalls
from fluksio.sdk.calls.provenance import ProvenanceCalls
from fluksio.sdk.calls.query import QueryCalls
from fluksio.sdk.calls.runs import RunCalls
from fluksio.sdk.calls.search import SearchCalls
from fluksio.sdk.calls.usage import UsageCalls
from fluksio.sdk.handle import PENDING, RunHandle

__all__ = ["PENDING", "ApiError", "Client", "Json", "RunHandle"]


class Client(
    AccessCalls,
    ArtifactCalls,
    CheckpointCalls,
    DashboardCalls,
    ExportCalls,
    FlowCalls,
    ImageCalls,
    LiveCalls,
    ProvenanceCalls,
    QueryCalls,
    RunCalls,
    SearchCalls,
    UsageCalls,
):
    """Without arguments it uses FLUKSIO_URL and FLUKSIO_TOKEN, or the nearest `.fluksio`."""
