"""The timeline that --trace writes."""

import json

from support import DEVICE, Case


class Timeline(Case):
    def test_tracks_arrows_and_marks(self):
        self.write("a.lua", DEVICE + """
            local a, b, x = dev:stream 'say "a"\\255', dev:stream "b", dev:alloc("u8", 4, "x")
            gpu.inject { op = "fill", effect = "delay", ms = 5 }
            b:wait(a:fill(x, 1)):poke(x, 4, "\\0"):callback(function() end)
        """)
        self.run_program("--trace", "trace.json", "a.lua", status=1)
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
        slices = sorted((event for event in events if event["ph"] == "X"), key=lambda event: event["ts"])
        a, b = 'say "a"\\xFF (emu:0)', "b (emu:0)"
        on = {name: [event for event in slices if tracks[event["tid"]] == name] for name in (a, b)}
        self.assertEqual([event["name"] for event in on[a]], ["delay", "fill", "record"])
        self.assertEqual([event["name"] for event in on[b]], ["wait", "poke", "callback"])
        self.assertEqual({event["name"] for event in events if event["ph"] == "i"}, {"delay", "oob_write"})

        start, finish = (next(event for event in events if event["ph"] == phase) for phase in "sf")
        self.assertEqual((start["id"], tracks[start["tid"]], tracks[finish["tid"]]), (finish["id"], a, b))
        for end, enclosing in ((start, on[a][2]), (finish, on[b][0])):
            self.assertTrue(enclosing["ts"] <= end["ts"] <= enclosing["ts"] + enclosing["dur"], (end, enclosing))

    def test_the_trace_holds_every_workers_events(self):
        self.suite("""
            function testA() gpu.expect("trap", give_up) end
            function testB() greet() end
        """, head=DEVICE)
        self.results("--trace", "trace.json", ".", status=0)
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        first, second = (event for event in events if event.get("cat") == "test")
        self.assertNotEqual(first["pid"], second["pid"])
        launch = next(event for event in events if "greet" in event.get("name", "") and event["ph"] == "X")
        self.assertEqual(launch["pid"], second["pid"])
        self.assertTrue(second["ts"] <= launch["ts"] <= second["ts"] + second["dur"])
