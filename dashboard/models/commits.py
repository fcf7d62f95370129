from django.db import models


class Commit(models.Model):
    hash = models.CharField(max_length=40, unique=True)
    subject = models.TextField()
    author = models.TextField()
    date = models.DateTimeField()
    # Its place in the tracked branch's first-parent history, from 0. Null off that history.
    position = models.PositiveIntegerField(null=True, unique=True)

    def __str__(self) -> str:
        return self.hash[:12]
