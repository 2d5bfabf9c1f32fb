-- The map of a mismatch's errors, and gpu.show.
local gpu, lu = require "gpuharness", require "luaunit"
local dev = gpu.device()

-- What follows the worst elements, for errors wherever `is_wrong(row, column)`.
local function map_of(shape, is_wrong)
  local count, columns = 1, shape[#shape]
  for _, size in ipairs(shape) do count = count * size end
  local got = gpu.array("i32", count, function(i) return is_wrong((i - 1) // columns, (i - 1) % columns) and 1 or 0 end)
  local report = gpu.expect("mismatch", function()
    gpu.assert_equal(got, gpu.array("i32", count), { shape = shape })
  end)
  return report.message:match "\n(errors lie.*)"
end

function testASmallMapHasACellForEachElement()
  local function is_wrong(row, column) return row == 1 and column > 3 or row == 0 and column == 1 end
  lu.assertEquals(map_of({ 5, 6 }, is_wrong), [[
errors lie within (0-1, 1-5); # is a wrong element
     0
   0 .#....
   1 ....##
 2-4 ......]])
end

function testALargeMapShowsATilesEdge()
  lu.assertEquals(map_of({ 100, 130 }, function(row, column) return row >= 96 or column >= 127 end), [[
errors lie within (0-99, 0-129); a cell is 4 x 4 elements, # if all are wrong and + if some
       0               64              128
  0-95 ...............................+#
 96-99 #################################]])
end

function testOfThreeAxesItShowsThePlaneOfTheFirstError()
  lu.assertEquals(map_of({ 4, 2, 3 }, function(row, column) return row == 3 or row == 6 and column == 0 end), [[
errors lie within (1-3, 0-1, 0-2); # is a wrong element
2 of 4 planes have errors; this is (1, :, :)
     0
   0 ...
   1 ###]])
end

function testOneErrorNeedsNoMap() lu.assertNil(map_of({ 2, 2 }, function(row, column) return row + column == 2 end)) end

local function counting(count) return gpu.array("i32", count, function(i) return i - 1 end) end

function testShowLaysOutRowsAndColumns()
  lu.assertEquals(gpu.show(dev:put(counting(12)), { shape = { 3, 4 }, from = { 1, 2 } }), [[
     2   3
1:   6   7
2:  10  11]])
  lu.assertEquals(gpu.show(counting(10)), [[
    0  1  2  3  4  5  6  7
0:  0  1  2  3  4  5  6  7
8:  8  9]])
  lu.assertEquals(gpu.show(counting(8), { shape = { 2, 2, 2 }, from = { 1, 0, 0 } }), [[
the plane that starts at (1, 0, 0)
    0  1
0:  4  5
1:  6  7]])
  lu.assertEquals(gpu.show(counting(0)), "no elements")
end

function testShowSaysWhatItLeavesOut()
  local text = gpu.show(counting(100 * 100), { shape = { 100, 100 } })
  lu.assertStrMatches(text, "[ %d]+%.%.%.\n 0: .*\n23: [ %d]+\n%.%.%. 76 more rows")
  for line in text:gmatch "[^\n]+" do lu.assertTrue(#line <= 105, line) end
end

function testShowingWhatIsUndefinedIsNoFinding()
  gpu.requires "uninitialized"
  lu.assertStrContains(gpu.show(dev:alloc("f32", 2)), "undefined  undefined")
end

function testShowRefusesWhatDoesNotFit()
  local unfit = { { shape = { 2, 2 } }, { from = { 6 } }, { from = { -1 } }, { shape = { 2, 3 }, from = { 0 } } }
  for _, options in ipairs(unfit) do
    gpu.expect("invalid_argument", function() gpu.show(counting(6), options) end)
  end
  local freed = dev:put(counting(6))
  freed:free()
  gpu.expect("use_after_free", function() gpu.show(freed) end)
end
