"""Puts the guards, the API and the pages together."""

from flask import Flask, Response, render_template, request
from werkzeug.exceptions import HTTPException

from gateway.config import Config
from gateway.errors import InputError
from gateway.ports import Console
from gateway.web import api, guards, login


def create_app(config: Config, console: Console) -> Flask:
    app = Flask(__name__)
    guards.install(app, config.web)
    login.install(app, config)
    app.register_blueprint(api.blueprint(config, console))

    @app.errorhandler(InputError)
    def refuse(error: InputError) -> Response:
        return _problem(400, str(error))

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        response = _problem(error.code or 500, error.description or error.name)
        response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
        return response

    return app


def _problem(status: int, message: str) -> Response:
    if request.path.startswith("/api/"):
        return api.as_json({"error": message}, status)
    return Response(render_template("problem.html", message=message), status)
