"""`report` writes the report of the latest reproduction, from MLflow alone."""

from aerograsp.pipeline.core.errors import BadInput, require
from aerograsp.pipeline.core.paths import user_path, writable_folder
from aerograsp.pipeline.core.text_table import text_table
from aerograsp.pipeline.evaluation.plot import png
from aerograsp.pipeline.report.claims import claims
from aerograsp.pipeline.report.figures import learning_curves
from aerograsp.pipeline.report.lookup import Lookup
from aerograsp.pipeline.report.pages import markdown_page, report_files
from aerograsp.pipeline.settings.env_configs import EnvConfigs
from aerograsp.pipeline.settings.schema import Settings
from aerograsp.pipeline.storage.folder import Folder
from aerograsp.pipeline.storage.places import open_out
from aerograsp.pipeline.studies.findings import Findings, Setup
from aerograsp.pipeline.studies.tracker import StudyTracker
from aerograsp.pipeline.tracking.store import MlflowStore

_MAX_BYTES = 10_000_000


def report(settings: Settings, env_configs: EnvConfigs) -> None:
    store = MlflowStore.existing(settings)
    write_report(settings, store, StudyTracker(store).latest(settings.profile))


def write_report(settings: Settings, store: MlflowStore, findings: Findings) -> None:
    if settings.export:
        findings = read_export(settings.export, findings.setup).merged(findings)
        export = user_path(settings.export)
        curves_file = f"{export.stem}.png"
        files = {
            export.name: findings.dump().encode(),
            f"{export.stem}.md": markdown_page(findings, curves_file).encode(),
            curves_file: png(learning_curves(Lookup(findings))),
        }
        Folder(export.parent, checksums=False).write_all(files)
    out = open_out(settings, f"report-{findings.setup.name}")
    out.write_all(report_files(findings, store))
    print(f"{text_table(claims(Lookup(findings)).rows)}\n\nOpen {out.location('report.html')}")


def read_export(name: str, setup: Setup) -> Findings:
    """Return the findings already in the export. They are kept unless MLflow has findings to replace them."""
    path = user_path(name)
    require(path.suffix == ".json", f"export must name a .json file, not {name!r}")
    writable_folder("export's folder", str(path.parent))
    try:
        if not path.exists():
            existing = [str(file) for file in map(path.with_suffix, (".md", ".png")) if file.exists()]
            require(not existing, f"a new export would overwrite {', '.join(existing)}; choose another name")
            return Findings(setup, [])
        require(path.stat().st_size <= _MAX_BYTES, f"{path} is larger than the limit of {_MAX_BYTES} bytes")
        earlier = Findings.parse(path.read_bytes())
        markdown_page(earlier, "")  # This finds a missing metric before a sweep, and not after it.
    except (ValueError, OSError) as error:
        raise BadInput(f"cannot add to the export {path}: {error}") from error
    except (LookupError, TypeError, AttributeError) as error:
        raise BadInput(f"cannot add to the export {path}: its findings are damaged ({error!r})") from error
    require(
        earlier.setup == setup,
        f"{path} holds the findings of {earlier.setup}, which cannot be mixed with those of {setup}",
    )
    return earlier
