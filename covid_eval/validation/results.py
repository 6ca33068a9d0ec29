"""A validation as tables and sentences, and as the files that keep them."""

import io
from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import cached_property

from matplotlib.figure import Figure
from reportlab import platypus

from covid_eval import pdf, tables
from covid_eval.csv_io import table_bytes
from covid_eval.validation.analysis import CONDITION_NAMES, FIGURES, Figures, Validation
from covid_eval.validation.labels import Labels
from covid_eval.validation.local_calibration import LocalCalibration
from covid_eval.validation.plots import draw_plots, saved
from covid_models.outputs import CLASSES

Table = list[list[str]]  # a header, then rows

METHOD = (
    "Brackets hold 95% intervals, which allow for several films of one patient. An uncertain "
    "call counts like any other. Accuracy is over the classes, and leaves out films of another "
    "disease. With several models one leads by luck alone, so “better” takes more than an "
    "interval above zero. PPV and NPV hold for this set's share of sick patients. If any of "
    "these films are public, the models may have learnt from them."
)


class Results:
    def __init__(self, validation: Validation, labels: Labels, by: Sequence[str] = ()) -> None:
        self.validation, self.labels, self.by = validation, labels, by
        self.figures = {
            name: validation.figures(reader) for name, reader in validation.readers.items()
        }

    @cached_property
    def plots(self) -> dict[str, Figure]:
        return draw_plots(self.validation)

    @cached_property
    def differences(self) -> list[str]:
        return self.validation.differences()

    def overview(self) -> list[str]:
        own = self.validation
        counts = ", ".join(
            f"{count:,} {label}" for label, count in sorted(Counter(own.truth.tolist()).items())
        )
        said = [
            f"{len(own.films):,} films of {len({*own.patients}):,} patients: {counts}.",
            f"Sensitivity, specificity, PPV, NPV and AUC are for {CONDITION_NAMES[own.condition]}.",
        ]
        if own.not_read:
            said.append(f"{len(own.not_read):,} more could not be read, and are in no figure.")
        local = [model.title for model in own.models if "local" in model.stored.get("figures", {})]
        return said + [
            f"{title} is calibrated locally: its own calibration films flatter it."
            for title in local
        ]

    def _cells(self, figures: Figures, names: Sequence[str]) -> list[str]:
        return [tables.shown(figures[name], percent=name != "auc") for name in names]

    def _films(self, name: str) -> int:
        return int((self.validation.readers[name].called != "").sum())

    def summary(self) -> Table:
        names = [name for name in FIGURES if any(own[name] for own in self.figures.values())]
        rows = [
            [
                self.validation.readers[name].title,
                str(self._films(name)),
                *self._cells(figures, names),
            ]
            for name, figures in self.figures.items()
        ]
        return [["Model", "Films", *(FIGURES[name] for name in names)], *rows]

    @cached_property
    def subgroups(self) -> Table:
        names = ["accuracy", "sensitivity", "specificity", "auc"]
        rows = [
            [
                f"{by}: {value}",
                reader.title,
                str(among.sum()),
                *self._cells(self.validation.figures(reader, among), names),
            ]
            for by in self.by
            for value, among in self.validation.groups(by).items()
            for reader in self.validation.readers.values()
        ]
        return [["Group", "Model", "Films", *(FIGURES[name] for name in names)], *rows]

    def files(self, local: LocalCalibration | None = None) -> dict[str, bytes]:
        files = {"summary.csv": self._summary_csv(), "films.csv": self._films_csv()}
        files |= {
            f"{name}.{kind}": saved(plot, kind)
            for name, plot in self.plots.items()
            for kind in ("svg", "png")
        }
        if self.by:
            files["subgroups.csv"] = table_bytes(self.subgroups[0], self.subgroups[1:])
        left_out = [
            [problem, name] for problem, names in self.labels.problems.items() for name in names
        ]
        files["left-out.csv"] = table_bytes(["problem", "file"], left_out)
        return files | {"report.pdf": self._report(local)}

    def _summary_csv(self) -> bytes:
        ends = {"value": "", "low": "_low", "high": "_high"}
        head = [
            "model",
            "films",
            *(name + end for name in FIGURES for end in ends.values()),
            "condition",
        ]
        rows = (
            [
                name,
                self._films(name),
                *((own[f] or {}).get(end) for f in FIGURES for end in ends),
                self.validation.condition,
            ]
            for name, own in self.figures.items()
        )
        return table_bytes(head, rows)

    def _films_csv(self) -> bytes:
        own = self.validation
        parts = ["label", "uncertain", "abnormal", *CLASSES]
        head = ["file", "accession", "date", "view", "truth", "status", "reason"]
        head += [f"{name} {part}" for name in own.predictions for part in parts]
        rows = []
        for number, film in enumerate([*own.films, *own.not_read]):
            item, study = film.item, film.item.study
            rows.append(
                [
                    item.name,
                    study.accession,
                    study.taken,
                    study.projection,
                    film.label,
                    item.status,
                    item.reason,
                ]
            )
            for seen in own.predictions.values() if item.status == "ok" else ():
                said = seen[number].to_dict()
                rows[-1] += map((said | said["probabilities"]).get, parts)
        return table_bytes(head, rows)

    def _report(self, local: LocalCalibration | None) -> bytes:
        """It names no file and no patient."""

        def picture(name: str, width: float) -> platypus.Image:
            return platypus.Image(
                io.BytesIO(saved(self.plots[name], "png", 150)), width, width, kind="proportional"
            )

        left_out = [
            f"{problem}: {len(names):,}." for problem, names in self.labels.problems.items()
        ]
        versions = "; ".join(f"{model.title} {model.version}" for model in self.validation.models)
        story = [
            pdf.text("Validation on local films", 17),
            pdf.text(
                f"For research and teaching. Not for diagnosis. Made on {date.today().isoformat()}."
            ),
            pdf.text(" ".join([*self.overview(), *left_out]), before=8),
            pdf.table(self.summary()),
            pdf.text(f"{METHOD} Versions: {versions}.", 7.5),
            pdf.text("Is one really better?", 12, 10),
            *map(pdf.text, self.differences or ["There is only one reader."]),
        ]
        if local:
            story += [
                pdf.text(f"Calibrated locally: {local.model.title}", 12, 10),
                pdf.table(local.table()),
            ]
        if "roc" in self.plots:
            story.append(
                platypus.Table(
                    [[picture(name, pdf.WIDTH / 2 - 8) for name in ("roc", "calibration")]]
                )
            )
        story.append(picture("confusion", min(pdf.WIDTH, 175 * len(self.figures))))
        if self.by:
            story += [pdf.text("By group", 12, 10), pdf.table(self.subgroups)]
        return pdf.document("Validation on local films", story)
