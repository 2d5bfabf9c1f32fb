-- What the default tolerance lets through: silently, as a doubt, or not at all.
local gpu, lu, support = require "gpuharness", require "luaunit", require "api_support"

local COUNT = 256

local function verdict(got, want, options)
  local silent, raised = pcall(gpu.strict, function() gpu.assert_close(got, want, options) end)
  if silent then return "pass" end
  lu.assertEquals(raised.kind, "mismatch")
  return raised.message:find("give atol yourself", 1, true) and "doubt" or "mismatch"
end

-- Every `every`th value is `special`. The others are 1, 2 or 3, times `factor`.
local function beside(type, special, every, factor)
  return gpu.array(type, COUNT, function(i) return i % every == 0 and special or (1 + i % 3) * factor end)
end

function testWrongFirstDigitsNeverPassSilently()
  for type, largest in pairs { f16 = 65504, bf16 = 1e38, f32 = 1e38, f64 = 1e300 } do
    local size = 4
    while size <= largest do
      for _, special in ipairs { size, -size } do
        for _, every in ipairs { 2, 16, COUNT } do
          local want = beside(type, special, every, 1)
          for _, factor in ipairs { 0, 0.88, 2 } do
            local case = ("%s, %g every %d, times %g"):format(type, special, every, factor)
            lu.assertNotEquals(verdict(beside(type, special, every, factor), want), "pass", case)
          end
        end
      end
      size = math.max(size * 2.9, size ^ 1.15)
    end
  end
end

function testOutliersThatOutnumberTheRestHideNothing()
  local function distances(last) return gpu.array("f32", COUNT, function(i) return i < COUNT and 1e8 or last end) end
  lu.assertEquals(verdict(distances(6), distances(5)), "doubt")
end

function testBesideAMaskASmallErrorIsAMismatch()
  for _, mask in ipairs { -1e4, -1e9, -3e38, 1e9, 1e30 } do
    local want = beside("f32", mask, 8, 1)
    lu.assertEquals({ verdict(beside("f32", mask, 8, 1.000005), want), verdict(beside("f32", mask, 8, 1.001), want) },
      { "pass", "mismatch" })
  end
end

function testADoubtPassesUnlessStrictAndAnAtolSettlesIt()
  local got, want = beside("f16", 65504, 2, 0), beside("f16", 65504, 2, 1)
  gpu.assert_close(got, want)
  lu.assertEquals({ verdict(got, want), verdict(got, want, { atol = 3 }), verdict(got, want, { atol = 1 }) },
    { "doubt", "pass", "mismatch" })
end

-- The errors are one part in 2^24 of the peak, as those of an FFT in f32.
function testAPeaksRoundingErrorsAreNoMismatch()
  for _, peak in ipairs { 128, -128, 2048, -2048, 1e6, -1e6 } do
    for _, floor in ipairs { 0, 1e-16, 1e-3 } do
      local want = gpu.array("f64", 2049, function(i) return i == 3 and peak or floor * peak * math.sin(i) end)
      local got = gpu.array("f32", 2049, function(i) return want[i] + peak * 2 ^ -24 end)
      lu.assertNotEquals(verdict(got, want), "mismatch", peak .. " above " .. floor)
    end
  end
end

function testAWrongMajorityOfSmallValuesIsADoubt()
  for _, case in ipairs { { 0, 3, 650 }, { 0.1, 0.4, 100 } } do
    local small, wrong, large = table.unpack(case)
    local function mix(value) return gpu.array("bf16", COUNT, function(i) return i % 10 < 3 and large or value end) end
    lu.assertEquals(verdict(mix(wrong), mix(small)), "doubt")
  end
  lu.assertEquals(verdict(gpu.array("f8e5m2", COUNT, 2), gpu.array("f8e5m2", COUNT, 4)), "doubt")
end

function testCancellationIsNoDoubtAtAnyScale()
  for _, scale in ipairs { 1e-20, 1, 1e4, 1e20 } do
    for _, every in ipairs { 1, 50 } do
      local want = gpu.array("f64", COUNT, function(i) return i % every == 0 and scale * math.sin(i) or 0 end)
      lu.assertEquals(verdict(gpu.array("f32", COUNT, function(i) return want[i] + 1e-7 * scale end), want), "pass")
    end
  end
end

function testUnderflowIsNoDoubt()
  local softmax = gpu.array("f64", COUNT, function(i) return 2 ^ -i end)
  lu.assertEquals(verdict(gpu.array("f16", softmax), softmax), "pass")
end

function testDifferentShapesAreADoubt()
  local function shaped(shape)
    local path = os.tmpname()
    gpu.save_npy(path, gpu.array("f32", 6, 1), { shape = shape })
    local array = gpu.load_npy(path)
    os.remove(path)
    return array
  end
  gpu.assert_equal(shaped { 2, 3 }, shaped { 3, 2 })
  local _ <close> = gpu.strict()
  support.refused("mismatch", "is (2, 3), expected (3, 2)", gpu.assert_equal, shaped { 2, 3 }, shaped { 3, 2 })
  support.refused("mismatch", "the shape is (6,)", gpu.assert_close, shaped { 6 }, shaped { 3, 2 })
  gpu.assert_close(shaped { 2, 3 }, shaped { 2, 3 })
  gpu.assert_close(gpu.array("f32", 6, 1), shaped { 2, 3 })
end
