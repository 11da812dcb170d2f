"""The report's files. One template holds its text, as HTML and as Markdown."""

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

from aerograsp.pipeline.studies.catalogue import OBJECTS, STUDIES, Entry
from aerograsp.pipeline.studies.findings import Finding, Findings, Setup
from aerograsp.pipeline.studies.tracker import StudyTracker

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


def markdown_page(findings: Findings, picture: str) -> str:
    """It depends on nothing but the findings, and refers to `markdown_picture` by that name."""
    found = Lookup(findings)
    every = _tables(found)
    text = _text(
        found,
        table=lambda name: f"*{every[name].caption}*\n\n{every[name].markdown()}\n",
        figure=lambda name, caption: f"![{caption}]({picture})\n" if name == "curves" else "",
        film=lambda *_, **__: "",
    )
    while "\n\n\n" in text:
        text = text.replace("\n\n\n", "\n\n")
    return text


def markdown_picture(findings: Findings) -> bytes:
    return figures.png(figures.learning_curves(Lookup(findings)))


def report_files(findings: Findings, study_tracker: StudyTracker, ui: str) -> dict[str, bytes]:
    found = Lookup(findings)
    every, page = _tables(found), _TEMPLATES.get_template("report.html")
    parts: Any = _TEMPLATES.get_template("parts.html").make_module({"ui": ui, "embed": _embedded})
    blocks: list[str] = []

    def block(html: str) -> str:
        """Kept out of the Markdown, which would otherwise have to let HTML through."""
        blocks.append(html)
        return f"\nBLOCK{len(blocks) - 1}\n"

    @cache
    def footage(place: str, test: str) -> StoredVideo | None:
        finding = findings.by_entry.get(found.entry(place))
        return (
            StoredVideo.fetch(study_tracker, finding.tests[test])
            if finding and test in finding.tests
            else None
        )

    def film(place: str, test: str, caption: str, trace: bool = False) -> str:
        shot = footage(place, test)
        return block(parts.film(shot, caption, figures.png(shot.plot()) if shot and trace else None))

    text = _text(
        found,
        table=lambda name: block(parts.table(every[name])),
        figure=lambda name, caption: block(parts.figure(figures.png(_FIGURES[name](found)), caption)),
        film=film,
    )
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(text)
    for i, html in enumerate(blocks):
        body = body.replace(f"<p>BLOCK{i}</p>", html)
    runs = parts.runs(sorted(findings.by_entry.values(), key=lambda each: _order(each.entry)))
    files = {"report.html": page.render(body=Markup(body), runs=runs), "findings.json": findings.dump()}
    for name, table in every.items():
        files |= {f"tables/{name}.csv": table.csv(), f"tables/{name}.tex": table.latex()}
    grasp = footage("acquisition/student", "film")
    animation = {"grasp.gif": grasp.animation()} if grasp and grasp.video else {}
    return {name: text.encode() for name, text in files.items()} | animation


def table_files() -> list[str]:
    names = _tables(Lookup(Findings(Setup("fast", [], [0]), {})))
    return [f"tables/{name}.{suffix}" for name in names for suffix in ("csv", "tex")]


def _tables(found: Lookup) -> dict[str, Table]:
    return {"claims": claims(found), **tables(found)}


def _order(entry: Entry) -> tuple[int, str, int]:
    return list(STUDIES).index(entry.study), entry.variant, entry.seed


def _differently_trained(findings: Findings) -> list[str]:
    """The studies whose policies should be one and the same, but were trained by different code."""
    groups: dict[tuple[str | None, int, bool], list[Finding]] = defaultdict(list)
    for finding in findings.by_entry.values():
        study, variant, seed = astuple(finding.entry)
        training = STUDIES[study].variants[variant]
        if training == f"{findings.setup.profile}_student":
            training = None
        if finding.whole:
            groups[training, seed, bool(finding.curve)].append(finding)
    mixed = (group for group in groups.values() if len({each.weights for each in group}) > 1)
    return sorted({each.entry.study for group in mixed for each in group})


def _text(found: Lookup, **inserts: Callable[..., str]) -> str:
    every = found.findings.by_entry.values()
    return _TEMPLATES.get_template("results.md").render(
        setup=found.findings.setup,
        # On one line and with no backtick, so that each stays inside its code span.
        changes=[" ".join(change.replace("`", "'").split()) for change in found.findings.setup.changes],
        commits=sorted({finding.commit for finding in every}),
        budgets=sorted({each.env_steps for each in every if each.entry.study == "table2" and each.tests}),
        mixed=_differently_trained(found.findings),
        largest_payload=largest_payload(found),
        objects=OBJECTS,
        **inserts,
    )


def _embedded(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
