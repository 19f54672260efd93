-- A search by words. Lua knows the case of ASCII letters only, so each word comes in its spellings.

-- Whether `text`, which is in small letters, has each word before the place `stop`, or `other` has it.
local function has_words(words, text, stop, other)
  for i = 1, #words do
    local is_found = false
    for _, spelling in ipairs(words[i]) do
      local at = string.find(text, spelling, 1, true)
      is_found = is_found or at and at < (stop or math.huge) or other and string.find(other, spelling, 1, true)
    end
    if not is_found then return false end
  end
  return true
end
