"""The example scenarios run as they stand, and the README shows one of them with its real output."""

from manual import blocks_checked_by
from support import HERE, Case

ROOT = HERE.parent.parent


class Examples(Case):
    def test_each_passes_with_and_without_the_emulators_checks(self):
        examples = sorted((ROOT / "scripts/scenarios").glob("*.lua"))
        self.assertGreater(len(examples), 10)
        for example in examples:
            for checks in ("all", "none"):
                with self.subTest(example=example.name, checks=checks):
                    self.assertTrue(self.run_program("--checks", checks, str(example), status=0).stdout)

    def test_the_readme_shows_the_first_one_and_its_output(self):
        script, output = blocks_checked_by(self)
        done = self.run_program("scripts/scenarios/overrun.lua", status=0, cwd=ROOT)
        self.assertEqual((ROOT / "scripts/scenarios/overrun.lua").read_text(), script)
        self.assertEqual(done.stdout + done.stderr, output)
