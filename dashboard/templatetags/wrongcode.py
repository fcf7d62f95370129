"""Tags and filters that every template may use."""

import shlex
from datetime import timedelta
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from dashboard import appearance
from dashboard.domain.bisection import as_confidence
from dashboard.models import Job, job_kinds
from dashboard.views.highlight import highlighted

register = template.Library()
register.filter("mlir", highlighted)
register.filter("shell", shlex.join)
register.filter("confidence", as_confidence)

# This preset escapes HTML and refuses script links. An image would tell a stranger who reads it.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image")
_UNITS = (("days", 86400), ("h", 3600), ("min", 60), ("s", 1))


@register.simple_tag
def verdict(judged: appearance.Judged, words: bool = False) -> SafeString:
    look, name = appearance.look_of(judged), appearance.name_of(judged)
    return format_html(
        '<span class="verdict" style="background:{};color:{}" title="{}">'
        '<span aria-hidden="true">{}</span><span class="{}"> {}</span></span>',
        *(
            look.colour,
            look.ink,
            name,
            appearance.glyph_of(judged),
            "" if words else "unseen",
            name,
        ),
    )


@register.inclusion_tag("parts/legend.html")
def legend() -> dict[str, Any]:
    return {"looks": appearance.ALL_LOOKS, "adapted_mark": appearance.ADAPTED_MARK}


@register.inclusion_tag("parts/installs.html")
def installs() -> dict[str, Any]:
    active = Job.objects.active().filter(queue=Job.Queue.BUILD).exclude(kind=job_kinds.Remove.name)
    return {
        "jobs": active.select_related("toolchain")
        .defer("log", "toolchain__manifest")
        .order_by("pk")[:6]
    }


@register.filter
def roughly(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    unit, size = next(pair for pair in _UNITS if seconds >= 2 * pair[1] or pair[1] == 1)
    return f"{max(round(seconds / size), 1)} {unit}"


@register.filter
def markdown(text: str) -> SafeString:
    return SafeString(_MARKDOWN.render(text))


@register.filter
def percent(fraction: float) -> str:
    return f"{fraction:.0%}"


@register.simple_tag(takes_context=True)
def nav(context: template.RequestContext, route: str, text: str) -> SafeString:
    url = reverse(route)
    current = "page" if context.request.path.startswith(url) else "false"
    return format_html('<a href="{}" aria-current="{}">{}</a>', url, current, text)


@register.filter
def breakable(spec: str) -> SafeString:
    """Returns a toolchain's spec that may wrap after its colon."""
    return format_html("{}{}<wbr>{}", *spec.partition(":"))
