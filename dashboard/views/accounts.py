from django.contrib import auth, messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET

from dashboard.services import accounts
from dashboard.views.common import user_of

CAME_BY_LINK = "came_by_link"


@login_not_required
@require_GET
def sign_in_link(request: HttpRequest, user_id: int, token: str) -> HttpResponse:
    user = accounts.redeem(user_id, token)
    if user:
        auth.login(request, user)
        request.session[CAME_BY_LINK] = True
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used, or is over three days old.")
    return redirect("home")


def password(request: HttpRequest) -> HttpResponse:
    user = user_of(request)
    # A link is how a forgotten password is replaced, so the old one is not asked for.
    knows_old = user.has_usable_password() and not request.session.get(CAME_BY_LINK)
    form = (PasswordChangeForm if knows_old else SetPasswordForm)(user, request.POST or None)
    if form.is_valid():
        auth.update_session_auth_hash(request, form.save())
        request.session.pop(CAME_BY_LINK, None)
        messages.success(request, f"Password saved. Your name for signing in is {user}.")
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form})
