"""What each type of widget takes as its `config`. What is left out stays out."""

from typing import Any

from marshmallow import ValidationError, fields, validate, validates_schema

from fluksio_core import encoding
from fluksio_core.encoding import Json
from fluksio_core.flows.schema import StrictSchema, Whole, is_name, is_text
from fluksio_core.flows.values import is_number

MAX_SERIES = 12
MAX_RUNS = 50
MAX_OPTIONS = 100
MAX_MARKDOWN = 10_000
MAX_VALUE = 2000
_MESSAGE = r"[a-z0-9_]{1,128}\.[a-z0-9_]{1,128}"
_RULE = "Name a message with its flow, such as train.loss."
is_short = validate.And(validate.Length(max=200), is_text)
is_target = validate.Regexp(rf"{_MESSAGE}\Z", error=_RULE)
# A path may follow, into a record. Commas part the names in an address.
is_binding = validate.Regexp(rf"{_MESSAGE}(\.[^,\x00\ud800-\udfff]{{1,140}})?\Z", error=_RULE)
is_id = validate.Regexp(r"[0-9a-f]{1,64}\Z", error="Not an id, or the start of one.")


def is_small(value: Any) -> None:
    if len(encoding.dump(value)) > MAX_VALUE:
        raise ValidationError(f"Longer than {MAX_VALUE} characters as JSON.")


class Several(fields.List[Any]):
    """Refuses a list of the wrong length before reading its items."""

    def __init__(self, item: fields.Field[Any], least: int, most: int, **options: Any) -> None:
        super().__init__(item, **options)
        self._least, self._most = least, most

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(value, list) and not self._least <= len(value) <= self._most:
            raise ValidationError(f"Give {self._least} to {self._most}, not {len(value)}.")
        return super()._deserialize(value, *arguments, **options)


class LineSchema(StrictSchema):
    message = fields.String(required=True, validate=is_binding)
    label = fields.String(validate=is_short)


class PinSchema(StrictSchema):
    metric = fields.String(required=True, validate=[validate.Length(1, 400), is_text])
    flow = fields.String(validate=is_name)
    latest = Whole(validate=validate.Range(1, MAX_RUNS))
    group = fields.String(validate=is_id)
    ids = Several(fields.String(validate=is_id), 1, MAX_RUNS)

    @validates_schema
    def one_choice(self, pin: Json, **_: Any) -> None:
        if len(pin.keys() & {"flow", "group", "ids"}) != 1:
            raise ValidationError("Give exactly one of flow, group and ids.")


class ChartSchema(StrictSchema):
    source = fields.String(validate=validate.OneOf(("live", "runs")))
    series = Several(fields.Nested(LineSchema), 0, MAX_SERIES)
    runs = fields.Nested(PinSchema)
    log_y = fields.Boolean()

    @validates_schema
    def has_lines(self, chart: Json, **_: Any) -> None:
        if chart.get("source") == "runs":
            if "runs" not in chart:
                raise ValidationError("Say which metric of which runs to draw.", "runs")
        elif not chart.get("series"):
            raise ValidationError('Name a message to draw, or set source to "runs".', "series")


class ImageSchema(StrictSchema):
    message = fields.String(required=True, validate=is_binding)


class StatSchema(ImageSchema):
    unit = fields.String(validate=is_short)
    precision = Whole(validate=validate.Range(0, 12))


class ScaleSchema(StrictSchema):
    min = fields.Float()
    max = fields.Float()

    @validates_schema
    def ascends(self, scale: Json, **_: Any) -> None:
        low, high = scale.get("min", 0), scale.get("max", 100)
        if low >= high:
            raise ValidationError(f"Must be above min, but {high:g} is not above {low:g}.", "max")


class GaugeSchema(StatSchema, ScaleSchema):
    pass


class MarkdownSchema(StrictSchema):
    content = fields.String(validate=[validate.Length(max=MAX_MARKDOWN), is_text])


class ControlSchema(StrictSchema):
    target = fields.String(required=True, validate=is_target)


class ButtonSchema(ControlSchema):
    label = fields.String(validate=is_short)
    value = fields.Raw(validate=is_small)


class SliderSchema(ControlSchema, ScaleSchema):
    step = fields.Float(validate=validate.Range(min=0, min_inclusive=False))
    unit = fields.String(validate=is_short)


class OptionSchema(StrictSchema):
    label = fields.String(validate=is_short)
    value = fields.Raw(required=True, validate=is_small)


class Option(fields.Nested):
    """A text, a number or a boolean is short for an option with that value."""

    def _deserialize(self, value: Any, *arguments: Any, **options: Any) -> Any:
        bare = is_number(value) or isinstance(value, (str, bool))
        return super()._deserialize({"value": value} if bare else value, *arguments, **options)


class DropdownSchema(ControlSchema):
    options = Several(Option(OptionSchema), 1, MAX_OPTIONS, required=True)


CONFIGS: dict[str, StrictSchema] = {
    "chart": ChartSchema(),
    "stat": StatSchema(),
    "gauge": GaugeSchema(),
    "markdown": MarkdownSchema(),
    "image": ImageSchema(),
    "button": ButtonSchema(),
    "switch": ControlSchema(),
    "slider": SliderSchema(),
    "input": ControlSchema(),
    "dropdown": DropdownSchema(),
}


def flows_of(widget: Json) -> set[str]:
    """The flows whose messages a widget shows or sets. A pinned chart chooses its own runs."""
    config = widget["config"]
    lines = [] if config.get("source") == "runs" else config.get("series", [])
    names = [config.get("message"), config.get("target"), *(line["message"] for line in lines)]
    return {name.partition(".")[0] for name in names if name}
