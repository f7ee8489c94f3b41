"""What every call gives: a frozen record that prints as its command does, and shows as a table in a notebook."""

from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS_SHOWN = 60


class Result(BaseModel):
    """The fields are the keys of the command's JSON, and `str` gives its text."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True)

    ROWS: ClassVar[str | None] = None  # the field that has a record for each row; without one, this is the only row

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`. A field that only some options give is left out without them."""
        return self.model_dump(mode="json", exclude=type(self).model_fields.keys() - self.model_fields_set)

    def to_frame(self) -> "pd.DataFrame":
        """Nested values get columns such as `latency_ms.p50`."""
        import pandas as pd

        values = self.to_dict()
        return pd.json_normalize(values[self.ROWS] if self.ROWS else values)

    def _remarks(self) -> list[str]:
        """What the table must not be read without."""
        return []

    def _repr_html_(self) -> str:
        frame = self.to_frame()
        if self.ROWS:
            table = frame.to_html(escape=True, index=False, max_rows=MAX_ROWS_SHOWN)
        else:
            table = frame.T.to_html(escape=True, header=False)
        return table + "".join(f"<p>{escape(remark)}</p>" for remark in self._remarks())
