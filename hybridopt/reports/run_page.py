"""A run's report.html."""

from collections.abc import Mapping, Sequence

from hybridopt.reports import run_tables
from hybridopt.reports.html import Block, Code, Facts, Grid, Notes, Picture, Section, render_page
from hybridopt.tuning.run import Run

_READING_THE_SCORES = (
    "train: rows that the model learnt from. cv: the same rows, each predicted by models trained without it; "
    "since they also guided the search, this is still somewhat optimistic. test: rows set aside before "
    "anything was learnt. MBE is the mean of predicted minus actual."
)


def run_page(run: Run, pictures: Mapping[str, Sequence[Picture]], command: str | None = None) -> str:
    """The page's HTML. `pictures` are keyed "convergence", "importance", or "target NAME"."""
    search: list[Block] = [run_tables.search_sentence(run), *pictures.get("convergence", ())]
    starts: list[Block] = []
    if run.start_comparison:
        starts = [Grid(run_tables.starts_table(run)), run_tables.starts_sentence(run)]
    repeat: list[Block] = ["This command repeats the run:", Code(command)] if command else []
    sections = [
        Section("The run", [*run.reading, run.makeup, Notes(run.notes)]),
        *(_target_section(run, target, pictures.get(f"target {target}", ())) for target in run.metrics),
        Section("Which inputs matter", pictures.get("importance", ())),
        Section("The search", search),
        Section("Searched against random starting weights", starts),
        Section("The model", [run.makeup, Grid(run_tables.chosen_table(run))]),
        Section("Repeating the run", repeat),
        Section("Settings and versions", [Grid(run_tables.settings_table(run))], folded=True),
    ]
    subtitle = f"{run.evaluations:,} evaluations, seed {run.settings['seed']}, {run.seconds:.1f} s"
    return render_page(f"{run.label} on {run.source}", sections, subtitle)


def _target_section(run: Run, target: str, pictures: Sequence[Picture]) -> Section:
    part, headline = run_tables.headline_scores(run, target)
    facts: dict[str, object] = {f"{name} ({part})": value for name, value in headline.items()}
    if (coverage := run.coverage[target]) is not None:
        facts[f"Inside the {run.model.level * 100:g}% interval"] = f"{coverage:.1%}"
    table, compared = run_tables.headline_table(run, target)
    explanation = f"{_READING_THE_SCORES} {run_tables.coverage_sentence(run, target)}"
    figures: Sequence[Block] = pictures or [
        "Only the first targets get figures; the workbook holds them all."
    ]
    return Section(f"Results for {target}", [Facts(facts), Grid(table, bold=compared), explanation, *figures])
