"""Usage: released_test.py PROGRAM CLASS

Runs program.c and the command beside it, as users of 0.1 do.

In 0.1/reports, release 0.1.0 saved rank-*.json from program.c, on PoCL and the stand-in for CUDA,
and run.json from the same under `gputime run`. Only the names of hosts and of PoCL's device were
then replaced. Its command made merged.json of the three ranks, and each CSV file of the JSON
beside it.
"""

import csv
import json
import math
import os
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = Path(sys.argv.pop(1)).resolve()
GPUTIME = PROGRAM.with_name("gputime")
SAVED = Path(__file__).resolve().parent / "0.1" / "reports"
HOST_CALLS = {"step": 20, 'step/solve "5×5", a/b': 20, "step/caf?": 20}


def calls_in(text):
    rows = json.loads(text)["regions"]
    return {"/".join(row["path"]): row["count"] for row in rows}


def number_or_text(field):
    for kind in (int, float):
        try:
            return kind(field)
        except ValueError:
            pass
    return field


def lines_of(text):
    lines = csv.DictReader(text.splitlines())
    return [{title: number_or_text(field) for title, field in line.items()} for line in lines]


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def call(self, *command, code=0, folder=None, text=None, **variables):
        done = subprocess.run(
            command,
            cwd=folder or self.folder,
            env={**os.environ, **variables},
            input=text,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        if done.returncode == 77:
            print(done.stdout + done.stderr, flush=True)
            os._exit(77)
        self.assertEqual(done.returncode, code, done.stderr)
        return done

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def slices_in(self, name):
        return [event["name"] for event in json.loads(self.read(name)) if event["ph"] == "X"]

    def assert_keeps(self, kept, given, place="the report"):
        """A later release may add keys, and sum real numbers in another order."""
        if isinstance(given, dict):
            for key in given.keys() - {"library"}:
                self.assertIn(key, kept, place)
                self.assert_keeps(kept[key], given[key], f"{place}, {key}")
        elif isinstance(given, list):
            self.assertEqual(len(kept), len(given), place)
            for index, item in enumerate(given):
                self.assert_keeps(kept[index], item, f"{place}[{index}]")
        elif isinstance(given, float):
            self.assertTrue(math.isclose(kept, given, rel_tol=1e-12), f"{place}: {kept}, {given}")
        else:
            self.assertEqual(kept, given, place)


class Host(Case):
    def test_every_call(self):
        done = self.call(PROGRAM, "calls")
        self.assertEqual(done.stderr, "")
        self.assertRegex(done.stdout, r"^nap: 3 calls in [\d.]+ ms\n")
        self.assertIn(
            "empty limit memory refused driver device_fault command_failed bad_timestamps "
            "mixed_devices capture context_lost fork records_lost overrun overlap unclosed",
            done.stdout,
        )
        self.assertRegex(done.stdout, r"\nstep +host span +20 ")
        self.assertIn("\nstep,host,span,,,20,0,0,0,", done.stdout)
        self.assertEqual(calls_in(done.stdout[done.stdout.index("{") :]), HOST_CALLS)
        for name in ("saved.json", "at-exit.json"):
            self.assertEqual(calls_in(self.read(name)), HOST_CALLS)
        titles = (SAVED / "rank-0.csv").read_text(encoding="utf-8").splitlines()[0]
        self.assertTrue(self.read("saved.csv").startswith(titles))
        self.assertEqual(self.slices_in("called-trace.json").count("step"), 20)

    def test_a_report_on_either_stream(self):
        for stream in ("stdout", "stderr"):
            done = self.call(PROGRAM, "regions", GPUTIME_REPORT=stream)
            self.assertRegex(getattr(done, stream), r"\nstep +host span +20 ")

    def test_names_of_files(self):
        self.call(PROGRAM, "regions", GPUTIME_REPORT="%h-%p-100%%.json", GPUTIME_TRACE="trace.json")
        (file,) = self.folder.glob("*%.json")
        pid = json.loads(self.read(file))["pid"]
        self.assertEqual(file.name, f"{socket.gethostname()}-{pid}-100%.json")
        self.assertEqual(self.slices_in("trace.json").count("step"), 20)

    def test_ranks(self):
        launchers = "OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK PMI_RANK PMIX_RANK PALS_RANKID"
        for rank, variable in enumerate([*launchers.split(), "SLURM_PROCID"], 1):
            self.call(PROGRAM, "regions", GPUTIME_REPORT="%r.json", **{variable: str(rank)})
            self.assertEqual(json.loads(self.read(f"{rank}.json"))["rank"], rank)

    def test_switching_off(self):
        for variables in (
            {"GPUTIME": "off", "GPUTIME_REPORT": "report.json", "GPUTIME_TRACE": "trace.json"},
            {"GPUTIME_REPORT": "off", "GPUTIME_TRACE": "0"},
        ):
            done = self.call(PROGRAM, "regions", **variables)
            self.assertEqual((done.stdout, done.stderr, os.listdir(self.folder)), ("", "", []))


class Cuda(Case):
    def test_timers_and_regions(self):
        self.call(PROGRAM, "cuda", GPUTIME_REPORT="report.json")
        calls = calls_in(self.read("report.json"))
        self.assertEqual(calls, {"benchmark": 12, "captured": 10, "kernels": 9})

    def test_choosing_cupti(self):
        done = self.call(PROGRAM, "cuda", code=1, GPUTIME_CUPTI="/no/such/libcupti.so")
        self.assertIn("/no/such/libcupti.so", done.stderr)


class OpenCL(Case):
    def test_timers_and_regions(self):
        self.call(PROGRAM, "opencl", GPUTIME_REPORT="report.json")
        calls = calls_in(self.read("report.json"))
        self.assertEqual(calls, {"benchmark": 12, "frame": 10, "frame/filter": 10})


class Command(Case):
    def report(self, *arguments, **more):
        done = self.call(GPUTIME, "report", *arguments, folder=SAVED, **more)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def saved(self, name):
        return (SAVED / name).read_text(encoding="utf-8")

    def test_json_keeps_every_figure(self):
        for name in ("rank-0.json", "rank-1.json", "rank-2.json", "merged.json", "run.json"):
            text = self.saved(name)
            self.assert_keeps(
                json.loads(self.report("-f", "json", "-", text=text)), json.loads(text)
            )

    def test_csv_keeps_every_column(self):
        for name in ("rank-0", "merged", "run"):
            today = self.report("--format", "csv", f"{name}.json")
            self.assert_keeps(lines_of(today), lines_of(self.saved(f"{name}.csv")))

    def test_ranks_merge_as_they_did(self):
        today = self.report("-f", "json", "rank-0.json", "rank-1.json", "rank-2.json")
        self.assert_keeps(json.loads(today), json.loads(self.saved("merged.json")))

    def test_the_table_has_every_row(self):
        for name in ("merged.json", "run.json"):
            table = self.report("--format", "table", name)
            for row in json.loads(self.saved(name))["regions"]:
                start = row["path"][-1][:3]
                self.assertRegex(
                    table, rf"{start}.* {row['api']} {row['measure']} +{row['count']} "
                )

    def test_comparing(self):
        slow = json.loads(self.saved("rank-0.json"))
        rows = {row["path"][-1]: row for row in slow["regions"]}
        slow["regions"] = [{**rows["step"], "path": ["captured"], "api": "cuda"}]
        (self.folder / "slow.json").write_text(json.dumps(slow))
        old = SAVED / "rank-0.json"
        same = self.call(GPUTIME, "compare", "--threshold", "2", old, old)
        self.assertRegex(same.stdout, r"captured .* same")
        slower = self.call(GPUTIME, "compare", "-t", "2", old, "slow.json", code=1)
        self.assertRegex(slower.stdout, r"captured .* slower")

    def test_running(self):
        for option in ("-o", "--output"):
            self.call(
                GPUTIME, "run", option, "r.json", "--trace", "t.json", "--", PROGRAM, "regions"
            )
            self.assertEqual(calls_in(self.read("r.json")), HOST_CALLS)
            self.assertEqual(self.slices_in("t.json").count("step"), 20)

    def test_the_doctor_s_time_out(self):
        nothing = {"OCL_ICD_VENDORS": str(self.folder), "CUDA_VISIBLE_DEVICES": ""}
        self.assertIn("host", self.call(GPUTIME, "doctor", "--timeout", "30", **nothing).stdout)


if __name__ == "__main__":
    unittest.main()
