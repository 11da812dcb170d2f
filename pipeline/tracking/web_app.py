"""MLflow's web app, set to open on its pages for model training. Its `--app-name` is `aerograsp`."""

from fastapi import FastAPI
from flask import Response, request
from mlflow.server import app
from mlflow.server.fastapi_app import create_fastapi_app

# MLflow keeps these two choices in the browser. Its defaults are the pages for language models, which show no
# runs, and an assistant's panel. The user's own choices stay.
_FIRST_VISIT = b"""<script>
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
</script>"""


def create_app() -> FastAPI:
    app.after_request(_add_first_visit_choices)
    return create_fastapi_app(app)


def _add_first_visit_choices(response: Response) -> Response:
    if request.path == "/" and response.status_code == 200:
        response.direct_passthrough = False
        response.set_data(response.get_data().replace(b"<head>", b"<head>" + _FIRST_VISIT, 1))
    return response
