"""`coversieve serve`."""

from coversieve_app.cli import flags

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


def serve(
    catalog: flags.CatalogFolder, host: flags.Host = DEFAULT_HOST, port: flags.Port = DEFAULT_PORT
) -> None:
    """Answer queries over HTTP, following the catalog's commits.

    \b
    coversieve serve --catalog msd --port 8000
    """
    from coversieve_app.api.server import listen, run

    run(catalog, listen(host, port))
