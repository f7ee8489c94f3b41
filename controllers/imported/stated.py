"""What a user and an ONNX file say of a network's input. Whatever neither says stays open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isfinite, nan
from typing import Any, Self, get_args

import numpy as np
from onnx import ModelProto, helper

from ...errors import SteerwatchError
from ...settings import checked, choose
from .form import Colour, InputForm, Range, layout_of
from .graphs import image_input, shape_of

Numbers = str | Sequence[float]

BYTES: Range = ((0,), (255,))
UNIT: Range = ((0,), (1,))
CENTRED: Range = ((-1,), (1,))
_MEANS = np.array([0.485, 0.456, 0.406])
_DEVIATIONS = np.array([0.229, 0.224, 0.225])
IMAGENET: Range = (tuple((-_MEANS / _DEVIATIONS).tolist()), tuple(((1 - _MEANS) / _DEVIATIONS).tolist()))
# ONNX's own words for images, in a file's metadata:
_COLOURS = {"gray8": "grey", "rgb8": "rgb", "bgr8": "bgr"}
_RANGES = {"nominalrange_0_255": BYTES, "normalized_0_1": UNIT, "normalized_1_1": CENTRED}


@dataclass(frozen=True)
class StatedForm:
    colour: str | None = None
    range: Range | None = None
    crop: tuple[float, float] = (0.0, 0.0)
    shape: tuple[int, ...] = ()
    dtype: str = "float32"

    @classmethod
    def of_flags(cls, colour: str | None, range_: Numbers | None, crop: Numbers | None) -> Self:
        if colour is not None:
            colour = choose(colour.lower().replace("gray", "grey"), get_args(Colour), "--colour")
        if isinstance(range_, str) and range_.strip().lower() == "imagenet":
            levels = IMAGENET
        elif range_ is None:
            levels = None
        else:
            black, white = pair(range_, "--range", "-1,1")
            levels = (black,), (white,)
        return cls(colour, levels, (0.0, 0.0) if crop is None else pair(crop, "--crop", "0.35,0.1"))

    def with_file(self, model: ModelProto) -> Self:
        """A flag counts for more than the file's metadata."""
        given = image_input(model.graph)
        notes = {entry.key.lower(): entry.value.lower() for entry in model.metadata_props}
        try:
            dtype = helper.tensor_dtype_to_np_dtype(given.type.tensor_type.elem_type).name
        except KeyError:
            dtype = "unknown"
        return replace(
            self,
            colour=self.colour or _COLOURS.get(notes.get("image.bitmappixelformat", "")),
            range=self.range or _RANGES.get(notes.get("image.nominalpixelrange", "")),
            shape=tuple(shape_of(given)[1:]),
            dtype=dtype,
        )

    def forms(self, every: bool = False) -> list[InputForm]:
        """The usual ones that agree with what is stated, the likeliest first. With `every`, the others too."""
        try:
            is_grey = layout_of(self.shape)[2] == 1
        except ValueError as error:
            raise SteerwatchError(f"The network must take one image, and {error}. Export it so.") from None
        colours = ["grey"] if is_grey else ["rgb", "bgr", "yuv"]
        ranges = [BYTES] if self.dtype == "uint8" else [UNIT, CENTRED, BYTES, *([] if is_grey else [IMAGENET])]
        fixed = {"shape": self.shape, "dtype": self.dtype, "crop": self.crop}
        choices = product(_open(self.colour, colours, every), _open(self.range, ranges, every))
        return [checked(InputForm, {"colour": own, "range": levels, **fixed}, "The input") for own, levels in choices]


def _open(stated: Any, usual: list[Any], every: bool) -> list[Any]:
    return usual if stated is None else list(dict.fromkeys([stated, *(usual if every else ())]))


def flags_of(form: InputForm) -> str:
    (black, *_), (white, *_) = form.range
    levels = "imagenet" if form.range == IMAGENET else f"{black:g},{white:g}"
    return f"--colour {form.colour} --range {levels} --crop {form.crop[0]:g},{form.crop[1]:g}"


def pair(given: Numbers, flag: str, example: str) -> tuple[float, float]:
    try:
        first, second = map(float, given.split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        first = second = nan
    if not isfinite(first + second):
        raise SteerwatchError(f"{flag} takes two numbers with a comma between them, such as {example}, not {given!r}.")
    return first, second
