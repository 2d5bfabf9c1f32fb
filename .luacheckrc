std = "lua54"
max_line_length = 120
exclude_files = { "build*/" }

-- LuaUnit finds its tests and fixtures among the globals.
files["spec"] = { ignore = { "11[123]/[Tt]est.*", "11[123]/setupSuite", "11[123]/teardownSuite" }, self = false }
files["**/*_spec.lua"] = files["spec"]
-- Definitions for editors have no bodies.
files["**/meta/*.lua"] = { unused_args = false, ignore = { "241" }, max_comment_line_length = 125 }
files["**/*.d.lua"] = files["**/meta/*.lua"]
-- An alias must stand on one line.
files["bindings/lua/meta/memory.lua"] = { max_comment_line_length = 160 }
