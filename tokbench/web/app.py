"""The playground's routes. A mistake is answered with a 4xx status and a sentence of plain text."""

import json
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tokbench.display import visible
from tokbench.errors import TokbenchError
from tokbench.report.segments_html import render_key
from tokbench.study.plan import DEFAULT_KINDS
from tokbench.trainers import get_kind, kinds
from tokbench.trainers.kind import check_size
from tokbench.validation import validating
from tokbench.web import views
from tokbench.web.guard import Guard
from tokbench.web.jobs import TrainingJob, TrainingJobs
from tokbench.web.store import TokenizerStore
from tokbench.web.uploads import LARGEST_UPLOAD, MOST_FILES

_LARGEST_REQUEST = 1_000_000
# What a form adds to each of its files, at most.
_FILE_HEADER = 1000
_TOO_LARGE = f"The page takes up to {LARGEST_UPLOAD // 10**6} MB. For more, use `tokbench run FILE`."
# The report is one file with its own script. It runs apart from the page, and can reach nothing.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)


def create_app(store: TokenizerStore, host: str) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[dict[str, Any]]:
        jobs = TrainingJobs(store)
        try:
            yield {"store": store, "jobs": jobs}
        finally:
            jobs.close()

    # Windows' registry may call these plain text, which a browser then refuses to use.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    routes = [
        Route("/", _serve_page),
        Route("/api/status", _serve_status),
        Route("/api/training", _train, methods=["POST"]),
        Route("/api/training/{id}/cancel", _cancel, methods=["POST"]),
        Route("/api/training/{id}/report.html", _serve_report),
        Route("/api/training/{id}/tokenizers.zip", _download),
        Route("/api/{view}", _serve_view, methods=["POST"]),
        Mount("/static", StaticFiles(packages=[("tokbench.web", "static"), ("tokbench.report", "static")])),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, host)],
        exception_handlers={TokbenchError: _answer_error, ClientDisconnect: _answer_error},
        lifespan=lifespan,
    )


def _serve_page(_: Request) -> Response:
    page = (files("tokbench.web") / "static" / "index.html").read_text("utf-8")
    return HTMLResponse(page.replace("{{ key }}", render_key()))


def _serve_status(request: Request) -> Response:
    """All that the server knows and the page shows. The page asks for it again and again."""
    # The jobs come first, so that a finished one's tokenizers are among those on offer.
    jobs = request.state.jobs.to_json()
    request.state.store.refresh()
    return _answer_json(_describe_options() | jobs | request.state.store.to_json())


@cache
def _describe_options() -> dict[str, Any]:
    offered = [
        {"name": name, "summary": kind.summary, "default": name in DEFAULT_KINDS}
        for name, kind in kinds().items()
    ]
    limits = {"text": views.LONGEST_TEXT, "upload": LARGEST_UPLOAD, "files": MOST_FILES}
    return {"kinds": offered, "limits": limits, "has_pytorch": find_spec("torch") is not None}


async def _serve_view(request: Request) -> Response:
    if (view := views.VIEWS.get(request.path_params["view"])) is None:
        raise HTTPException(404)
    _check_length(request, _LARGEST_REQUEST, f"The page takes at most {views.LONGEST_TEXT:,} characters.")
    try:
        body = dict(await request.json())
    except (ValueError, TypeError, RecursionError):
        raise TokbenchError("The request must be a JSON object.") from None
    # The page sends `revision` only so that it can tell its own requests apart.
    keywords = {str(key): value for key, value in body.items() if value is not None and key != "revision"}
    with validating():
        return await run_in_threadpool(lambda: _answer_json(view(request.state.store, **keywords)))


async def _train(request: Request) -> Response:
    _check_length(request, LARGEST_UPLOAD + MOST_FILES * _FILE_HEADER, _TOO_LARGE)
    try:
        async with request.form(max_files=MOST_FILES) as form:
            parts = [part for part in form.getlist("file") if isinstance(part, UploadFile)]
            if not parts:
                raise TokbenchError("Choose a file first.")
            uploads = [(part.filename or "", part.file) for part in parts]
            await run_in_threadpool(request.state.jobs.start, _parse_training(form), uploads)
    except OSError as error:
        raise TokbenchError(f"The upload failed: {error.strerror}.") from error
    return await run_in_threadpool(_serve_status, request)


def _parse_training(form: FormData) -> dict[str, Any]:
    if not (chosen := list(dict.fromkeys(get_kind(str(kind)).name for kind in form.getlist("kind")))):
        raise TokbenchError("Choose at least one kind.")
    boxes = {key: str(form.get(key, "")).strip() or None for key in ("vocab_size", "encoding", "field")}
    size = check_size(boxes["vocab_size"]) if boxes["vocab_size"] else None
    return boxes | {"kinds": chosen, "vocab_size": size, "trial": "trial" in form}


def _cancel(request: Request) -> Response:
    job = request.state.jobs.latest
    if job and job.id == request.path_params["id"]:
        job.cancel()
    return _serve_status(request)


def _serve_report(request: Request) -> Response:
    report = _find_finished(request).folder / "report.html"
    return FileResponse(report, headers={"content-security-policy": _REPORT_POLICY})


def _download(request: Request) -> Response:
    job, only = _find_finished(request), request.query_params.get("only")
    if only is not None and only not in job.models:
        raise HTTPException(404, "That training made no such tokenizer.")
    return Response(job.to_zip(only), media_type="application/zip")


def _find_finished(request: Request) -> TrainingJob:
    job: TrainingJob | None = request.state.jobs.finished
    if job is None or job.id != request.path_params["id"]:
        raise HTTPException(404, "That result is gone: the playground keeps only the latest.")
    return job


def _check_length(request: Request, most_bytes: int, message: str) -> None:
    """Refuse before reading. The server holds a body to the length that it declares."""
    if "transfer-encoding" in request.headers:
        raise HTTPException(411, "The request needs a Content-Length.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise HTTPException(413, message)


def _answer_json(value: Any) -> Response:
    """Escaped to ASCII, which is quicker than JSONResponse's UTF-8 and takes a lone surrogate too."""
    return Response(json.dumps(value, separators=(",", ":")), media_type="application/json")


def _answer_error(_: Request, error: Exception) -> Response:
    return PlainTextResponse(visible(str(error)), 400)
