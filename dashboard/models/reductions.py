from functools import cached_property

from django.db import models

from dashboard.domain.reproducer import Reproducer
from dashboard.models.explanations import Explanation


class Reduction(models.Model):
    """The smallest reproducer so far. It never replaces the case's own program."""

    explanation = models.OneToOneField(Explanation, models.CASCADE)
    structure = models.JSONField()
    digest = models.CharField(max_length=64, db_index=True)  # of the program, names aside
    ops_before = models.PositiveIntegerField()
    ops_after = models.PositiveIntegerField()
    is_finished = models.BooleanField()

    def __str__(self) -> str:
        return f"Reduction {self.pk}"

    @cached_property
    def reproducer(self) -> Reproducer:
        return Reproducer.from_json(self.structure)
