"""Attribution of OpenCL commands under `gputime run`, against the events' own timestamps."""

import json
import subprocess

from tests.run.harness import BIN, GPUTIME, Case, main, skip_everything

PROGRAM = BIN / "run_profiled"
REGIONS = ("step", "step/forward", "step/backward", "step/worker")


def union(intervals):
    length = reached = 0
    for start, end in sorted(intervals):
        length += max(0, end - max(start, reached))
        reached = max(reached, end)
    return length


class Attribution(Case):
    def profile(self, *arguments, **more):
        lines = [
            line.split() for line in self.timed(PROGRAM, *arguments, **more).stdout.splitlines()
        ]
        self.events = [(region, int(start), int(end)) for region, start, end in lines]

    def picked(self, keep):
        rows = [row for row in self.rows() if keep(row)]
        self.assertEqual([row for row in rows if row["dropped"] + row["pending"]], [])
        return {"/".join(row["path"]): row for row in rows}

    def assert_exact(self):
        launched = self.picked(lambda row: row["measure"] == "launched")
        kernels = self.picked(lambda row: row.get("command"))
        self.assertEqual(set(launched), set(REGIONS))
        self.assertEqual(set(kernels), {f"{region}/spin" for region in REGIONS})
        for region in REGIONS:
            own = [end - start for name, start, end in self.events if name == region]
            within = [event[1:] for event in self.events if event[0].startswith(region)]
            row = kernels[f"{region}/spin"]
            self.assertEqual((row["measure"], row["count"]), ("busy", len(own)))
            self.assertEqual(row["total_ns"], sum(own))
            self.assertEqual(launched[region]["total_ns"], union(within))
            self.assertEqual(launched[region]["commands"], len(within))

    def test_totals_are_those_of_the_events(self):
        self.profile()
        self.assert_exact()
        self.assertEqual(self.counts(), {"spin": len(self.events) + 1})

    def test_a_reset_leaves_out_all_that_was_launched_before_it(self):
        self.profile("reset")
        self.assert_exact()
        self.assertEqual(self.counts(), {"spin": len(self.events)})
        intervals = [event[1:] for event in self.events]
        (device,) = json.loads(self.report.read_text())["devices"]
        self.assertEqual(device["wall_ns"], max(end for _, end in intervals) - min(intervals)[0])
        self.assertEqual(device["busy_ns"], union(intervals))
        self.assertEqual(device["compute_ns"], device["busy_ns"])

    def test_the_table_opens_with_the_device_and_has_other_views(self):
        table = self.timed(PROGRAM).stderr
        self.assertRegex(table, r"\Adevice +wall +busy")
        self.assertRegex(table, r"\n  forward +3 .* 6\n  - spin .* 6\n")
        self.assertRegex(table, r"\n\(in no region\) .* 2\n")
        self.assertEqual(self.call(GPUTIME, "report", self.report).stdout, table)
        self.assertNotIn("spin", self.timed(PROGRAM, options=("--top", "0")).stderr)
        flat = self.timed(PROGRAM, options=("--flat",)).stderr
        self.assertRegex(flat, r"\nspin .*% +17 ")
        self.assertNotIn("forward", flat)

    def test_it_can_be_switched_off(self):
        self.env["GPUTIME_ATTRIBUTION"] = "off"
        self.profile()
        measures = {row["measure"] for row in self.rows() if row["path"][0] != "[commands]"}
        self.assertEqual(measures, {"span"})

    def test_the_trace_names_each_commands_region(self):
        trace = self.folder / "trace.json"
        self.profile(options=("--trace", trace))
        slices = [event for event in json.loads(trace.read_text()) if event["name"] == "spin"]
        named = ["/".join(event["args"].get("region", "-")) for event in slices]
        self.assertEqual(sorted(named), sorted(["-", *(event[0] for event in self.events)]))


if __name__ == "__main__":
    if subprocess.run([BIN / "run_opencl", "available"]).returncode == 77:
        skip_everything("no OpenCL device")
    main()
