"""The report's files. One template holds the text for both the HTML and the Markdown page."""

import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup
from matplotlib.figure import Figure

from aerograsp.pipeline.evaluation.plot import plot_trace, png
from aerograsp.pipeline.studies.catalogue import OBJECTS, STUDIES, StudyRun
from aerograsp.pipeline.studies.findings import Finding, Findings, Setup
from aerograsp.pipeline.tracking.store import MlflowStore

from . import figures
from .claims import claims
from .comparisons import largest_payload, tables
from .lookup import Lookup
from .tables import Table
from .videos import StoredVideo

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
)
_FIGURES: dict[str, Callable[[Lookup], Figure]] = {
    "curves": figures.learning_curves,
    "cameras": figures.camera_bars,
    "payload": figures.payload_curve,
    "reset_curves": partial(figures.learning_curves, study="reset_ablations"),
}


def markdown_page(findings: Findings, curves_file: str) -> str:
    """Render the Markdown page from the findings alone. `curves_file` names the PNG of Table II's curves."""
    lookup = Lookup(findings)
    by_name = _tables(lookup)
    text = _text(
        lookup,
        table=lambda name: f"*{by_name[name].caption}*\n\n{by_name[name].markdown()}\n",
        figure=lambda name, caption: f"![{caption}]({curves_file})\n" if name == "curves" else "",
        video=lambda *_, **__: "",
    )
    return re.sub(r"\n{3,}", "\n\n", text)


def report_files(findings: Findings, store: MlflowStore) -> dict[str, bytes]:
    lookup = Lookup(findings)
    by_name, page = _tables(lookup), _TEMPLATES.get_template("report.html")
    parts: Any = _TEMPLATES.get_template("parts.html").make_module({"ui": store.ui, "embed": _data_uri})
    blocks: list[str] = []

    def block(html: str) -> str:
        """Return a placeholder for the HTML, so that the Markdown renderer need not let HTML through."""
        blocks.append(html)
        return f"\nBLOCK{len(blocks) - 1}\n"

    @cache
    def fetch_video(group: str, evaluation: str) -> StoredVideo | None:
        finding = lookup.finding(group)
        if finding and evaluation in finding.evaluations:
            return StoredVideo.fetch(store, finding.evaluations[evaluation])
        return None

    def video_block(group: str, evaluation: str, caption: str, trace: bool = False) -> str:
        video = fetch_video(group, evaluation)
        plot = png(plot_trace(video.trace, video.title)) if video and trace else None
        return block(parts.video(video, caption, plot))

    text = _text(
        lookup,
        table=lambda name: block(parts.table(by_name[name])),
        figure=lambda name, caption: block(parts.figure(png(_FIGURES[name](lookup)), caption)),
        video=video_block,
    )
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(text)
    for i, html in enumerate(blocks):
        body = body.replace(f"<p>BLOCK{i}</p>", html)
    runs = parts.runs(sorted(findings.by_run.values(), key=lambda finding: _order(finding.run)))
    files = {"report.html": page.render(body=Markup(body), runs=runs), "findings.json": findings.dump()}
    for name, table in by_name.items():
        files |= {f"tables/{name}.csv": table.csv(), f"tables/{name}.tex": table.latex()}
    grasp = fetch_video("acquisition/student", "film")
    animation = {"grasp.gif": grasp.animation()} if grasp and grasp.video else {}
    return {name: text.encode() for name, text in files.items()} | animation


def table_files() -> list[str]:
    names = _tables(Lookup(Findings(Setup("fast", [], [0]), [])))
    return [f"tables/{name}.{suffix}" for name in names for suffix in ("csv", "tex")]


def _tables(lookup: Lookup) -> dict[str, Table]:
    return {table.name: table for table in (claims(lookup), *tables(lookup))}


def _order(run: StudyRun) -> tuple[int, str, int]:
    return list(STUDIES).index(run.study), run.variant, run.seed


def _differently_trained(findings: Findings) -> list[str]:
    """Return the studies that should share a policy, but whose policies have different weights."""
    groups: dict[tuple[str | None, int, bool], list[Finding]] = defaultdict(list)
    for finding in findings.by_run.values():
        study, variant, seed = astuple(finding.run)
        training = STUDIES[study].variants[variant]
        if training == f"{findings.setup.profile}_student":
            training = None
        if finding.complete and finding.env_steps:  # A controller or a given policy was not trained.
            groups[training, seed, bool(finding.curve)].append(finding)
    mixed = (group for group in groups.values() if len({finding.weights for finding in group}) > 1)
    return sorted({finding.run.study for group in mixed for finding in group})


def _text(lookup: Lookup, **inserts: Callable[..., str]) -> str:
    findings = lookup.findings.by_run.values()
    return _TEMPLATES.get_template("results.md").render(
        setup=lookup.findings.setup,
        # Each change is put on one line with no backtick, so that it stays inside its code span.
        changes=[" ".join(change.replace("`", "'").split()) for change in lookup.findings.setup.changes],
        commits=sorted({finding.commit for finding in findings}),
        budgets=sorted({one.env_steps for one in findings if one.run.study == "table2" and one.evaluations}),
        mixed=_differently_trained(lookup.findings),
        largest_payload=largest_payload(lookup),
        objects=OBJECTS,
        **inserts,
    )


def _data_uri(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
