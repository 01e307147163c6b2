"""Run from tools/ with `python3 -m unittest comparison.report.tests`."""

import tempfile
import unittest
from pathlib import Path

from ..commands import ROOT, CompareError
from ..launch import Outcome
from ..programs import HOME
from . import cells, markdown, results
from .results import Result


def _result(name: str, figure: str, runs: dict[str, list[float]]) -> Result:
    result = Result(name, "", "", {}, {}, {})
    result.figures = {line: {figure: values} for line, values in runs.items()}
    return result


def _failsafe() -> Result:
    runs = {"Ringcast": [900.0, 800, 100], "Artemis": [100.0], "JetStream": [200.0]}
    return _result("failsafe-256", "messages_per_sec", runs)


class Verdicts(unittest.TestCase):
    def test_the_median_is_held_to_the_better_peer(self) -> None:
        verdicts = cells.verdicts(_failsafe(), "Ringcast")
        self.assertEqual(verdicts, ["4.00× JetStream: ≥ 3× met, goal ≥ 5× missed"])

    def test_a_message_lost_by_any_side_misses_the_target(self) -> None:
        result = _failsafe()
        result.add("Artemis", Outcome({"Artemis": {"faults": 1}}, []))
        self.assertFalse(result.judge(result.row.targets[0]).is_met)

    def test_a_curve_ends_at_the_first_step_that_most_runs_did_not_hold(self) -> None:
        runs = {"Redis, 1": [1.0, 1, 1], "Redis, 2": [2.0, 1, 1], "Redis, 3": [3.0]}
        result = _result("load", "deliveries_per_sec", runs)
        for rate, line in enumerate(runs, 1):
            result.figures[line]["offered_per_sec"] = [rate]
        self.assertEqual(result.lines("Redis"), ["Redis, 1", "Redis, 2"])

    def test_figures_have_three_digits(self) -> None:
        written = map(cells.number, (0, 0.001234, 9.996, 165_432, 999_999, 12_140_000))
        self.assertEqual(list(written), ["0", "0.00123", "10.0", "165,000", "1.00 M", "12.1 M"])


class Files(unittest.TestCase):
    def setUp(self) -> None:
        self.docs = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.page = self.docs / "performance.md"
        results.folder(self.docs).mkdir()

    def test_saved_results_name_no_folder_of_the_machine(self) -> None:
        result = _failsafe()
        result.fail("Artemis", f"`{HOME}/a {ROOT}/b /disk/data-1/c` ended")
        result.save(self.docs, "/disk/data-1")
        saved = Result.load(self.docs, result.name)
        self.assertEqual(saved.failures, {"Artemis": ["`a b DATA/c` ended"]})
        self.assertEqual(saved.figures, result.figures)

    def test_only_what_is_between_the_markers_is_rewritten(self) -> None:
        _failsafe().save(self.docs, "/disk")
        self.page.write_text("Before\n<!-- table failsafe-256 -->\nOld\n<!-- end -->\nAfter\n")
        markdown.rewrite(self.docs)
        once = self.page.read_text()
        self.assertRegex(once, r"(?s)^Before\n.*\| Ringcast \| 800 \(100–900\) \|.*\nAfter\n$")
        self.assertNotIn("Old", once)
        markdown.rewrite(self.docs)
        self.assertEqual(self.page.read_text(), once)

    def test_a_marker_without_its_end_does_not_swallow_the_text_up_to_the_next(self) -> None:
        text = "<!-- table tcp -->\nProse\n<!-- table tls -->\n<!-- end -->\n"
        self.page.write_text(text)
        with self.assertRaisesRegex(CompareError, "table tcp --> needs"):
            markdown.rewrite(self.docs)
        self.assertEqual(self.page.read_text(), text)
