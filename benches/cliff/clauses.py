"""What conditions and computed columns add to the race's jobs."""

from collections.abc import Iterator

from race.jobs import SELECT

from .rig import Check, Rig, against
from .scaling import race_job

VISITORS = 1_000_000
MOST_SLOWDOWN = 1.3
COMPUTED = (
    "left.Message || '/' || right.Id AS pair, upper(left.Title.Topic) AS topic,"
    " right.Profile.Age * 12 + 6 AS months, right.Profile.Name AS name"
)
# Flags, and a select list. Each condition passes nearly everything, so it saves the job no work.
VARIANTS = {
    "--right-keep": ("--right-keep 'Profile.Age <> 40'", SELECT),
    "--where on one side": ("--where 'right.Profile.Age <> 40'", SELECT),
    "--where on both sides": ("--where 'left.Seats + right.Profile.Age > 40'", SELECT),
    "computed columns": ("", COMPUTED),
}


def clauses(rig: Rig) -> Iterator[Check]:
    for race in ("key", "window"):
        jobs = [race_job(rig, race, rig.size(VISITORS), *variant) for variant in [("", SELECT), *VARIANTS.values()]]
        plain_s, *times_s = rig.seconds(*jobs)
        for name, time_s in zip(VARIANTS, times_s, strict=True):
            yield Check(
                f"{race}: time with {name}", time_s / plain_s, "x", against(time_s, plain_s), most=MOST_SLOWDOWN
            )
