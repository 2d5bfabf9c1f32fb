"""What becomes of a launch's reports, and autotuning."""

import os
import subprocess

import gpuharness
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from kernels import copy, divide, increment, line_of, read_at
from triton.tools.tensor_descriptor import TensorDescriptor


def over_read(size=30):
    copy[(1,)](torch.ones(size, device="cuda"), torch.empty(32, device="cuda"), size)


def test_a_finding_has_the_kernels_lines_and_the_callers():
    with pytest.raises(gpuharness.Finding, match=r"(?s)oob_read.*tl\.load\(x \+ i\)") as raised:
        over_read()
    finding = raised.value
    assert (finding.kind, finding.kernel, finding.buffer, finding.element) == ("oob_read", "copy", "x", 30)
    assert (os.path.basename(finding.file), finding.line) == ("kernels.py", line_of("the load"))
    assert finding.where.endswith(f"findings_test.py:{over_read.__code__.co_firstlineno + 1}")


@pytest.mark.parametrize("comment", ["the load", "the call"])
def test_expect_matches_a_line_or_its_caller(comment):
    if comment == "the call" and triton.__version__.startswith("3.6."):
        pytest.skip("its PTX does not say where a function was inlined")
    with gpuharness.expect("oob_read", file="kernels.py", line=line_of(comment), block=(0, 0, 0)) as expected:
        over_read()
    assert expected.element == 30


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "oob_write"},
        {"line": 1},
        {"file": "nels.py"},
        {"buffer": "y"},
        {"message": "before"},
        {"other": {"line": 1}},
    ],
)
def test_what_does_not_match_is_raised(fields):
    for scope in (gpuharness.expect, gpuharness.allow):
        with pytest.raises(gpuharness.Finding, match="oob_read: "), scope(**fields):
            over_read()


def test_an_expectation_must_be_met():
    with pytest.raises(gpuharness.Finding, match="not_found.*oob_read"), gpuharness.expect("oob_read"):
        over_read(32)


def test_an_allowance_lasts_for_its_block():
    with gpuharness.emulate() as session, gpuharness.allow("oob_read", buffer="x"):
        over_read()
    assert (session.launches, session.allowed) == (1, 1)
    with pytest.raises(gpuharness.Finding):
        over_read()


@pytest.mark.parametrize("fields", [{"element": 30}, {"message": "x + 30"}])
def test_an_allowance_must_cover_every_access(fields):
    with pytest.raises(gpuharness.Finding, match="stands for several"), gpuharness.allow(**fields):
        over_read()


def test_patterns_are_checked():
    for error, fields in [(ValueError, {"kind": "oob"}), (ValueError, {"kind": "trap"}), (TypeError, {"lines": 1}),
                          (TypeError, {"line": "1"}), (TypeError, {})]:  # fmt: skip
        with pytest.raises(error), gpuharness.allow(**fields):
            pass


def test_strict_expect_takes_only_its_matches():
    def both():
        with gpuharness.expect("oob_read"):
            copy[(1,)](torch.ones(30), torch.ones(30), 32)

    both()
    with pytest.raises(gpuharness.Finding, match="oob_write"), gpuharness.emulate(strict=True):
        both()


def test_a_doubt_is_a_warning_unless_strict():
    x = torch.tensor([1, 0], dtype=torch.int32)
    with pytest.warns(gpuharness.Doubt, match="zero"):
        divide[(1,)](x, x.clone())
    with gpuharness.emulate(strict=True), gpuharness.expect("invalid_operation"):
        divide[(1,)](x, x.clone())


def swallow():
    try:
        over_read()
    except Exception:
        pass


def test_a_swallowed_finding_is_raised_again():
    with pytest.raises(gpuharness.Finding, match="and then caught"), gpuharness.emulate():
        swallow()


def test_the_device_works_after_a_fault():
    x = torch.ones(1)
    with pytest.raises(gpuharness.Finding, match="illegal_address.*null pointer"):
        read_at[(1,)](0, x)
    y = torch.zeros(1)
    read_at[(1,)](x.data_ptr(), y)
    assert y.item() == 1


def test_an_empty_grid_does_nothing_and_a_bad_one_is_refused():
    x = torch.zeros(32)
    increment[(0,)](x, 32)
    with pytest.raises(RuntimeError, match="invalid_launch"):
        increment[(1, 1 << 16)](x, 32)
    with pytest.raises(RuntimeError, match="invalid_launch"):
        increment[(2**64 + 1,)](x, 32)
    with pytest.raises(TypeError, match="float"):
        increment[(32 / 32,)](x, 32)
    assert not x.any()


def test_settings_are_checked():
    for settings in [{"arch": "sm_80a"}, {"arch": "hopper"}, {"seed": -1}, {"capture": "/dev/null/x"}]:
        with pytest.raises(gpuharness.SetupError), gpuharness.emulate(**settings):
            pass


def test_a_capture_repeats_the_finding(tmp_path):
    whole = torch.ones(64)
    with gpuharness.emulate(capture=tmp_path), pytest.raises(gpuharness.Finding, match="captured copy in"):
        copy[(1,)](whole[1:31], whole[20:], 0)
    run = subprocess.run([os.environ["GPUHARNESS"], "--device", "emu", tmp_path / "copy/scenario.lua"],
                         capture_output=True, text=True)  # fmt: skip
    assert run.returncode == 1
    assert "oob_read: 4 bytes at x + 30" in run.stdout + run.stderr
    assert f"kernels.py:{line_of('the load')}" in run.stdout + run.stderr
    assert not list(tmp_path.rglob("*.py"))  # which pytest might collect
    saved = tmp_path / "copy/kernels.py.saved"
    saved.write_text(saved.read_text().replace("# the load", "# as it was"))
    assert "# as it was" in subprocess.run(run.args, capture_output=True, text=True).stderr


def tuned(kernel=increment, **options):
    return triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64)], key=[], **options)(kernel)


def grid(size):
    return lambda meta: (triton.cdiv(size, meta["BLOCK"]),)


def test_each_candidate_starts_from_the_same_inputs():
    x, seen = torch.zeros(64), []
    kernel = tuned(pre_hook=lambda named, reset_only=False: reset_only or seen.append((named["BLOCK"], x.sum())))
    kernel[grid(64)](x)
    assert seen == [(32, 0), (64, 0)]
    assert torch.equal(x, torch.ones(64))


@triton.jit
def add_to(x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(y + i, tl.load(x + i))


@triton.jit
def double(x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 2 * tl.load(x + i))


def test_an_update_that_a_gpus_tuning_would_repeat_is_a_doubt():
    x, y = torch.ones(64), torch.zeros(64)
    with pytest.warns(gpuharness.Doubt, match='changes "y".*reset_to_zero'):
        tuned(add_to)[grid(64)](x, y)
    assert torch.equal(x, y)
    with pytest.warns(gpuharness.Doubt, match='changes "y"'):
        tuned(double)[grid(64)](x, x)
    with gpuharness.emulate(strict=True), gpuharness.expect("invalid_argument", buffer="x"):
        tuned()[grid(64)](x)


def test_tuning_that_leaves_no_trace_is_silent():
    x, y = torch.ones(64), torch.ones(64)
    tuned(double)[grid(64)](x, y)
    tuned(add_to)[grid(64)](torch.zeros(64), y)
    tuned(add_to, restore_value=["y"])[grid(64)](x, y)
    assert y[0] == 3
    tuned(add_to, reset_to_zero=["y"])[grid(64)](x, y)
    assert y[0] == 1


def test_tuning_is_judged_by_bytes_and_not_by_parameters():
    x = torch.ones(96)
    tuned(double, restore_value=["x"])[grid(64)](x, x)
    with pytest.warns(gpuharness.Doubt, match='changes "y"'):
        tuned(add_to)[grid(64)](torch.ones(64), x[32:])

    @triton.jit
    def evens_to_odds(x, BLOCK: tl.constexpr):
        i = 2 * tl.arange(0, BLOCK)
        tl.store(x + i + 1, tl.load(x + i) + 1)

    tuned(evens_to_odds)[(1,)](torch.zeros(128))


def test_reading_back_a_new_output_is_no_doubt_at_any_alignment():
    @triton.jit
    def read_back(y, BLOCK: tl.constexpr):
        i = tl.arange(0, 128)
        tl.store(y + i, i)
        tl.debug_barrier()
        tl.store(y + i, tl.load(y + i, volatile=True) + 1)

    y = torch.empty(129, dtype=torch.half, device="cuda")[1:]
    tuned(read_back)[(1,)](y)
    assert y[31] == 32


def test_an_update_through_a_descriptor_is_a_doubt():
    @triton.jit
    def add_one(tile, BLOCK: tl.constexpr):
        tile.store([0, 0], tile.load([0, 0]) + 1)

    with gpuharness.emulate("sm_90a"), pytest.warns(gpuharness.Doubt, match='changes "tile"'):
        tuned(add_one)[(1,)](TensorDescriptor.from_tensor(torch.ones(16, 16), [16, 16]))


def test_an_accumulator_that_only_the_tuning_call_clears_is_a_doubt():
    x = torch.ones(64)
    with pytest.warns(gpuharness.Doubt, match='reads "y", which only reset_to_zero has written'):
        tuned(add_to, reset_to_zero=["y"])[grid(64)](x, y=torch.empty(64, device="cuda"))
    tuned(double, reset_to_zero=["y"])[grid(64)](x, torch.empty(64, device="cuda"))


def test_a_finding_names_a_candidate_that_would_not_be_chosen():
    with gpuharness.expect("oob_read") as expected:
        tuned(restore_value=["x"])[grid(32)](torch.zeros(32))
    assert ["BLOCK: 64" in finding.config for finding in expected.findings] == [True]


def test_the_seed_chooses_and_nothing_is_kept():
    kernel = tuned(cache_results=True, reset_to_zero=["x"], restore_value=["x"])
    for seed, block in [(0, 32), (1, 64)]:
        x = np.ones(64, np.float32)
        with gpuharness.emulate(seed=seed) as session:
            kernel[grid(64)](x)
            kernel[grid(64)](x)
        assert (kernel.best_config.kwargs["BLOCK"], session.launches, x[0]) == (block, 4, 2)
    assert not kernel.cache


def test_the_seed_chooses_among_what_pruning_leaves():
    def prune(*_, **__):
        return [triton.Config({"BLOCK": size}) for size in (64, 32)]

    kernel = tuned(prune_configs_by={"early_config_prune": prune}, restore_value=["x"])
    for seed, block in [(0, 64), (1, 32)]:
        with gpuharness.emulate(seed=seed):
            kernel[grid(64)](np.ones(64, np.float32))
        assert kernel.best_config.kwargs["BLOCK"] == block
