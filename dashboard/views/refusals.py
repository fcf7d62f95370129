"""Says why a request is refused, where Django would answer with a blank 400 or a 500."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django.conf import settings
from django.core import exceptions
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import URLPattern, URLResolver
from django.views.defaults import page_not_found

from dashboard.domain.errors import InputError
from dashboard.domain.storable import MAX_NUMBER

_API = "/api/v1/"


def guard(routes: Iterable[URLPattern | URLResolver]) -> None:
    """Makes each route answer 404 to a number that no row can have, and 400 to bad input."""
    for route in routes:
        if isinstance(route, URLResolver):
            guard(route.url_patterns)
        else:
            route.callback = _guarded(route.callback)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = _why(exception)
    if request.path.startswith(_API):
        return JsonResponse({"detail": message}, status=400)
    return render(request, "400.html", {"message": message}, status=400)


def _guarded(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def wrapper(request: HttpRequest, **parts: object) -> Any:
        if any(isinstance(part, int) and part > MAX_NUMBER for part in parts.values()):
            return _not_found(request)
        try:
            return view(request, **parts)
        except InputError as error:
            return bad_request(request, error)
        except OverflowError as error:
            if "SQLite INTEGER" not in str(error):  # Django lets it through in `__in` lookups
                raise
            return bad_request(request, InputError("A number in the request is too large."))

    return wrapper


def _not_found(request: HttpRequest) -> HttpResponse:
    if request.path.startswith(_API):
        return JsonResponse({"detail": "Not Found"}, status=404)
    return page_not_found(request, Http404())


def _why(exception: Exception) -> str:
    match exception:
        case InputError():
            return str(exception)
        case exceptions.TooManyFilesSent():
            return f"That is too many files. Send {settings.DATA_UPLOAD_MAX_NUMBER_FILES} at most."
        case exceptions.TooManyFieldsSent():
            most = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
            return f"That is too many fields. Send {most} at most."
        case exceptions.RequestDataTooBig():
            return f"That is too much at once. Send {settings.MAX_REQUEST_BYTES >> 20} MiB at most."
        case exceptions.DisallowedHost():
            return "Wrongcode does not answer to this name. An admin sets it in WRONGCODE_URL."
    return "The request is damaged, and cannot be read."
