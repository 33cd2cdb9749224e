"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from coversieve.errors import (
    PROBLEM_TYPE,
    AccessError,
    CalibrationError,
    CatalogBusyError,
    CatalogError,
    CoversieveError,
    InputError,
    MissingDataError,
    OverloadedError,
    UnknownTrackError,
)
from coversieve.options import invalid_fields

MEDIA_TYPE = "application/problem+json"

_KINDS: dict[type[CoversieveError], tuple[int, str]] = {
    AccessError: (403, "The caller is not served"),
    InputError: (422, "The request cannot be used as given"),
    UnknownTrackError: (404, "No such track"),
    MissingDataError: (422, "The query or catalog lacks what is needed"),
    CalibrationError: (422, "No calibration can vouch for max_loss"),
    OverloadedError: (503, "The service is overloaded"),
    CatalogBusyError: (503, "Another writer holds the catalog"),
    CatalogError: (503, "The catalog is not ready"),
}


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str


def problem_of(error: CoversieveError) -> Problem:
    status, title = next(_KINDS[kind] for kind in type(error).__mro__ if kind in _KINDS)
    detail = str(error).encode(errors="replace").decode()
    return Problem(type=PROBLEM_TYPE + error.problem, title=title, status=status, detail=detail)


def plain_problem(status: int, detail: str) -> Problem:
    """One that says no more than its status does."""
    return Problem(
        type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail
    )


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    retry = {"Retry-After": "1"} if problem.status == HTTPStatus.SERVICE_UNAVAILABLE else {}
    return Response(
        problem.model_dump_json(), problem.status, {**retry, **(headers or {})}, MEDIA_TYPE
    )


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's entries for the problems that a route can give."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


def install_handlers(app: FastAPI) -> None:
    @app.exception_handler(CoversieveError)
    async def ours(_: Request, error: CoversieveError) -> Response:
        return respond(problem_of(error))

    # FastAPI's own handler echoes the input, and fails on some.
    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]
        if isinstance(error.body, bytes):
            fault = InputError("Send the body as JSON, with `Content-Type: application/json`.")
        elif faults[0]["type"] == "json_invalid":
            fault = InputError(f"The body is not valid JSON: {faults[0]['ctx']['error']}.")
        elif not faults[0]["loc"] and faults[0]["type"] != "value_error":
            fault = InputError("The body must be a JSON object; /docs shows examples.")
        else:
            fault = invalid_fields(faults)
        return respond(problem_of(fault))

    @app.exception_handler(HTTPException)
    async def protocol(_: Request, error: HTTPException) -> Response:
        return respond(plain_problem(error.status_code, error.detail), error.headers)
