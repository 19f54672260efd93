-- A search by words. Lua knows the case of ASCII letters only, so each word comes in its spellings.

-- Ids are random, so a shorter word would be found in some by chance.
local LEAST_OF_AN_ID = 5

-- Whether each word is in `text`, which is in small letters, before the place `stop`, or in the `id`.
local function has_words(words, text, stop, id)
  for i = 1, #words do
    local is_found = false
    for _, spelling in ipairs(words[i]) do
      local at = string.find(text, spelling, 1, true)
      is_found = is_found or at and at < (stop or math.huge)
        or #spelling >= LEAST_OF_AN_ID and string.find(id, spelling, 1, true)
    end
    if not is_found then return false end
  end
  return true
end
