"""Which work plays when."""

from coversieve.errors import InputError
from coversieve.extract.query import Query
from coversieve.options import MatchOptions, TimelineOptions
from coversieve.progress import Progress
from coversieve.results import Passage, Timeline
from coversieve.search import reply
from coversieve.search.match import first_attempt
from coversieve.search.passages import find_passages


def timeline(query: Query, options: TimelineOptions, progress: Progress) -> Timeline:
    if query.is_only_words:
        raise InputError("A timeline needs a recording. To search by words alone, use match.")
    progress.stage("Listening to the whole")
    span = MatchOptions(start=options.start, end=options.end)
    finder, whole, _ = first_attempt(query, span, only_best=True)
    heard, passages = whole.excerpt, []
    for frames, hit in find_passages(whole, finder, progress).found:
        prior = hit.attempt.scored.prior
        (found,) = reply.matches([hit], prior, query.snapshot.track, options.explain)
        start, end = heard.seconds(frames)
        passages.append(Passage(**dict(found), start=start, end=end))
    start, end = heard.seconds([0, len(heard.track.chroma)])
    return Timeline(
        passages=passages,
        start=start,
        end=end,
        duration=round(heard.duration, 2),
        too_short=reply.is_too_short(whole.scored.query),
        transcribed=query.track.is_transcribed,
        passing=query.selection.size if query.selection else None,
        catalog_size=query.snapshot.size,
        catalog_version=query.snapshot.manifest.version,
    )
