"""The form that makes a Crawl. Its values are the address's query, so a draft survives a reload."""

from flask import Blueprint, Response, jsonify, render_template, request, url_for

from crawlfleet import Error

from .. import crawl_form
from ..context import place

views = Blueprint("new_crawl", __name__)


@views.get("/new")
def form() -> str:
    manifest = problem = ""
    try:
        manifest = crawl_form.as_yaml(crawl_form.crawl_of(request.args))
    except Error as error:
        problem = str(error) if request.args.keys() & {"name", "urls"} else ""
    return render_template(
        "new_crawl.html",
        manifest=manifest,
        problem=problem,
        fields=crawl_form.fields_in(request.args),
        kinds=crawl_form.KINDS,
        schedules=crawl_form.SCHEDULES,
        obstacle=place().obstacle_to_start() if manifest else None,
    )


@views.get("/new.yaml")
def download() -> Response:
    crawl = crawl_form.crawl_of(request.args)
    headers = {"Content-Disposition": f"attachment; filename={crawl['metadata']['name']}.yaml"}
    return Response(crawl_form.as_yaml(crawl), mimetype="application/yaml", headers=headers)


@views.post("/new")
def create() -> Response:
    crawl = crawl_form.crawl_of(request.args)
    place().start(name := crawl["metadata"]["name"], crawl["spec"])
    return jsonify(go=url_for("progress.progress", name=name))
