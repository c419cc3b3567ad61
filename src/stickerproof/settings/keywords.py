"""Let a command take the fields of its settings as keywords."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from types import NoneType
from typing import Any, Protocol, get_args, overload

from stickerproof.files import PathLike


class OnModel[Model, Data, **Fields, Result](Protocol):
    def __call__(
        self, model: Model, data: Data, output: PathLike | None = None, *args: Fields.args, **kwargs: Fields.kwargs
    ) -> Result: ...


class OnData[Data, **Fields, Result](Protocol):
    def __call__(
        self, data: Data = ..., /, output: PathLike | None = None, *args: Fields.args, **kwargs: Fields.kwargs
    ) -> Result: ...


class keywords_of[**Fields]:
    """Decorates a function whose last parameter is `settings`. Type checkers and `help` see the fields in its place."""

    def __init__(self, settings: Callable[Fields, object]) -> None:
        self.settings: Callable[..., object] = settings

    @overload
    def __call__[Model, Data, Result](
        self, command: Callable[[Model, Data, Any, Any], Result]
    ) -> OnModel[Model, Data, Fields, Result]: ...
    @overload
    def __call__[Data, Result](self, command: Callable[[Data, Any, Any], Result]) -> OnData[Data, Fields, Result]: ...
    def __call__(self, command: Callable[..., Any]) -> Any:
        declared = inspect.signature(command, annotation_format=Format.FORWARDREF)  # some names need PyTorch
        *inputs, _ = declared.parameters.values()
        fields = inspect.signature(self.settings).parameters
        # An input that may be None may be left out.
        inputs = [one.replace(default=None) if NoneType in get_args(one.annotation) else one for one in inputs]
        signature = declared.replace(parameters=[*inputs, *fields.values()])

        @wraps(command)
        def call(*arguments: object, **keywords: object) -> object:
            given = signature.bind(*arguments, **keywords).arguments
            return command(*[given.pop(one.name, None) for one in inputs], self.settings(**given))

        call.__signature__ = signature  # type: ignore[attr-defined]
        return call
