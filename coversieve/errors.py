"""Every error that coversieve raises on purpose. Each message names a cause and a remedy."""


class CoversieveError(Exception):
    """Base of all errors below."""


class InputError(CoversieveError, ValueError):
    """An option, query or file cannot be used as given."""


class NoChromaError(InputError):
    """A file holds no music at all, such as cover art. In a folder it is merely skipped."""


class UnknownTrackError(CoversieveError, LookupError):
    """The catalog has no track with that ID."""


class MissingDataError(CoversieveError):
    """The query or the catalog lacks what a requested rejector needs."""


class CalibrationError(CoversieveError):
    """The catalog has no calibration that can vouch for `max_loss`."""


class CatalogError(CoversieveError):
    """A folder cannot be opened or written as a catalog."""


class DamagedCatalogError(CatalogError):
    """A catalog's file is missing, or differs from what was committed."""


class CatalogBusyError(CatalogError):
    """Another writer holds the catalog."""


class OverloadedError(CoversieveError):
    """The service has no room for more work just now."""
