"""Word, PowerPoint, OpenDocument text and RTF.

The anydoc library parses them all, and `blocks.py` writes what it found. First, each format's own
module rewrites as plain text whatever anydoc would drop.

Of a text's style, anydoc reports only bold, italic and struck. Emphasis changes no fact, but a
superscript does. So each module also replaces the styles: bold comes to mean raised, italic
lowered, and both together hidden. That way anydoc still works out which style applies where.
"""
