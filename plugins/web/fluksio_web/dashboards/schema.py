"""The shape of a dashboard document."""

from typing import Any

from marshmallow import ValidationError, fields, post_load, validate

from fluksio_core.encoding import Json
from fluksio_core.errors import Invalid
from fluksio_core.flows.schema import StrictSchema, Whole, explain, is_name
from fluksio_web.dashboards.widgets import CONFIGS, Several, is_short

MAX_WIDGETS = 100
MAX_COLUMNS = 48
MAX_HEIGHT = 24
MAX_ROWS = MAX_WIDGETS * MAX_HEIGHT
# Replies add these, and a reply may be sent back as it is.
DESCRIPTIVE = ("has_draft", "published", "edited", "updated_at")
is_widget_id = validate.Regexp(
    r"[A-Za-z0-9_-]{1,160}\Z", error="Use up to 160 letters, digits, underscores and hyphens."
)


class BoxSchema(StrictSchema):
    x = Whole(required=True, validate=validate.Range(0, MAX_COLUMNS - 1))
    y = Whole(required=True, validate=validate.Range(0, MAX_ROWS))
    w = Whole(required=True, validate=validate.Range(1, MAX_COLUMNS))
    h = Whole(required=True, validate=validate.Range(1, MAX_HEIGHT))


class LayoutSchema(StrictSchema):
    lg = fields.Nested(BoxSchema)


class WidgetSchema(StrictSchema):
    id = fields.String(required=True, validate=is_widget_id)
    type = fields.String(required=True, validate=validate.OneOf(CONFIGS))
    title = fields.String(load_default="", validate=is_short)
    layout = fields.Nested(LayoutSchema, load_default=dict)
    config = fields.Dict(load_default=dict)

    @post_load
    def load_config(self, widget: Json, **_: Any) -> Json:
        try:
            return widget | {"config": CONFIGS[widget["type"]].load(widget["config"])}
        except ValidationError as error:
            raise ValidationError({"config": error.messages}) from None


class DashboardSchema(StrictSchema):
    name = fields.String(validate=is_name)
    title = fields.String(load_default="", validate=is_short)
    columns = Whole(load_default=12, validate=validate.Range(1, MAX_COLUMNS))
    version = Whole(load_default=None)
    widgets = Several(fields.Nested(WidgetSchema), 0, MAX_WIDGETS, load_default=list)

    @post_load
    def place_widgets(self, dashboard: Json, **_: Any) -> Json:
        widgets, columns = dashboard["widgets"], dashboard["columns"]
        boxes = [widget["layout"]["lg"] for widget in widgets if widget["layout"]]
        bottom, seen = max((box["y"] + box["h"] for box in boxes), default=0), set()
        for index, widget in enumerate(widgets):
            if widget["id"] in seen:
                raise _refusal(index, "id", f"'{widget['id']}' is taken. Give each widget its own.")
            seen.add(widget["id"])
            if not widget["layout"]:
                w, h = (8, 4) if widget["type"] == "chart" else (4, 2)
                box = {"x": 0, "y": min(bottom, MAX_ROWS), "w": min(w, columns), "h": h}
                widget["layout"], bottom = {"lg": box}, bottom + h
            box = widget["layout"]["lg"]
            if (right := box["x"] + box["w"]) > columns:
                problem = f"x + w is {right}, but there are {columns} columns. Move or narrow it."
                raise _refusal(index, "layout.lg", problem)
        return dashboard


def _refusal(index: int, field: str, problem: str) -> ValidationError:
    return ValidationError({"widgets": {index: {field: [problem]}}})


_DASHBOARD = DashboardSchema()


def load_dashboard(name: str, document: Json) -> Json:
    given = {"name": name} | {k: v for k, v in document.items() if k not in DESCRIPTIVE}
    try:
        loaded: Json = _DASHBOARD.load(given)
    except ValidationError as error:
        raise Invalid(f"Dashboard '{name}' is not valid. {explain(error.messages)}") from None
    if loaded["name"] != name:
        raise Invalid(
            f"name: The document is named '{loaded['name']}', but was sent to dashboard '{name}'."
        )
    return loaded
