"""scikit-learn's metadata routing: which extra arguments a meta-estimator should pass on."""

import inspect
from collections.abc import Callable
from typing import Any

_METHODS = (
    "fit",
    "partial_fit",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score",
    "transform",
)
_UNCHANGED = "$UNCHANGED$"  # the value of sklearn.utils.metadata_routing.UNCHANGED


def _metadata_of(owner: Any, method: str) -> list[str]:
    function = getattr(owner, method, None)
    parameters = inspect.signature(function).parameters.values() if function else ()
    named = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [name for name in named if name not in ("self", "X", "y")]


def _request_setter(method: str) -> Callable[..., Any]:
    def set_request(self: Any, **aliases: Any) -> Any:
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled. "
                "Call sklearn.set_config(enable_metadata_routing=True) first."
            )
        known = _metadata_of(self, method)
        if unknown := set(aliases) - set(known):
            raise TypeError(f"Unexpected args: {unknown} in {method}. Accepted are: {known}.")
        changed = {name: alias for name, alias in aliases.items() if alias != _UNCHANGED}
        self.__dict__.setdefault("_requests", {}).setdefault(method, {}).update(changed)
        return self

    set_request.__name__ = f"set_{method}_request"
    set_request.__doc__ = (
        f"Say which metadata meta-estimators pass to `{method}`, and by what name."
    )
    return set_request


def request_of(consumer: Any, method: str, name: str) -> Any:
    """True or an alias if the object's method asks for it, False if it declines, or else None."""
    routing = consumer.get_metadata_routing() if hasattr(consumer, "get_metadata_routing") else None
    return getattr(getattr(routing, method, None), "requests", {}).get(name)


class MetadataRequester:
    """Gives a subclass `set_<method>_request` for each of its methods that takes metadata."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for method in _METHODS:
            if _metadata_of(cls, method):
                setattr(cls, f"set_{method}_request", _request_setter(method))

    def get_metadata_routing(self) -> Any:
        """The requests, as scikit-learn's MetadataRequest."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in _METHODS:
            aliases = self.__dict__.get("_requests", {}).get(method, {})
            for name in _metadata_of(type(self), method):
                alias = aliases.get(name, self._default_request(method, name))
                getattr(request, method).add_request(param=name, alias=alias)
        return request

    def _default_request(self, method: str, name: str) -> Any:
        """What is only handed on, to a splitter or an inner estimator, is requested as they do."""
        if name == "groups":
            return request_of(getattr(self, "cv", None), "split", name) or False
        return request_of(getattr(self, "estimator", None), method, name)
