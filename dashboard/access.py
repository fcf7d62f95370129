"""Holds each route to the role that urls.py gives it. A route with none is closed to everyone."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.deprecation import MiddlewareMixin

from dashboard.domain.roles import Role
from dashboard.services import accounts

_NEEDED: dict[str | None, Role] = {}


def allow(role: Role, *routes: URLPattern) -> list[URLPattern]:
    _NEEDED.update({route.name: role for route in routes})
    return list(routes)


def role_of(request: HttpRequest) -> Role:
    if "role" not in vars(request):
        vars(request)["role"] = accounts.role_of(request.user)
    return Role(vars(request)["role"])


class RoleMiddleware(MiddlewareMixin):
    def process_view(
        self, request: HttpRequest, view: Callable[..., Any], *_: Any
    ) -> HttpResponse | None:
        assert request.resolver_match
        if request.resolver_match.namespace == "api":  # it goes by tokens, and has its own rules
            return None
        needed = _NEEDED.get(request.resolver_match.url_name)
        if needed is Role.NOBODY or (needed is not None and role_of(request) >= needed):
            return None
        if request.user.is_authenticated:
            raise PermissionDenied
        return redirect_to_login(request.get_full_path())


def context(request: HttpRequest) -> dict[str, Any]:
    """Tells templates what the user may do, so that pages offer only that."""
    role = role_of(request) if hasattr(request, "user") else Role.NOBODY
    return {
        "may": {
            "read": role >= Role.PUBLIC,
            "triage": role >= Role.TRIAGER,
            "administer": role >= Role.ADMIN,
        }
    }
