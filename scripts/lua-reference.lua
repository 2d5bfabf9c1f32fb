-- Writes the Lua reference as Markdown:
--   build/gpuharness scripts/lua-reference.lua bindings/lua/meta/*.lua > docs/lua.md
local reference = dofile "../bindings/cli/common/reference.lua"

local function paragraph(text)
  if text ~= "" then io.write("\n", text, "\n") end
end

local function cell(text)
  return (text:gsub("|", "\\|"))
end

local function slot_table(title, slots)
  local rows = { ("| %s | Type | |\n|---|---|---|"):format(title) }
  for _, slot in ipairs(slots) do
    rows[#rows + 1] = ("| `%s` | `%s` | %s |"):format(slot.name, cell(slot.type), cell(slot.doc))
  end
  if slots[1] then paragraph(table.concat(rows, "\n")) end
end

local function write_entry(entry)
  local name = reference.full_name(entry)
  paragraph("### " .. name)
  local forms = { "`" .. reference.signature(entry) .. "`" }
  for _, overload in ipairs(entry.overloads) do forms[#forms + 1] = "`" .. name .. overload .. "`" end
  paragraph(table.concat(forms, ", or "))
  slot_table("Parameter", entry.params)
  paragraph((entry.doc:gsub("\n```lua", "\n%0")))
end

local function write_class(class)
  paragraph("## " .. class.name)
  if class.definition then paragraph("`" .. class.definition .. "`") end
  paragraph(class.doc)
  if class.parent then paragraph(("It is a `%s`."):format(class.parent)) end
  slot_table("Field", class.fields)
  for _, entry in ipairs(class.entries) do write_entry(entry) end
end

local texts = {}
table.sort(arg)
for position, path in ipairs(arg) do
  local file <close> = assert(io.open(path))
  texts[position] = file:read "a"
end

io.write "# Lua reference\n"
paragraph "<!-- Made by scripts/lua-reference.lua. Edit bindings/lua/meta instead. -->"
paragraph "`help(x)` in the REPL shows the same text. So can [an editor](installing.md#packages)."
for _, class in ipairs(reference.parse(texts)) do write_class(class) end
