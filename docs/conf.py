"""The settings of the site, which `make site` builds into build/site."""

import itemcount

project, release = "itemcount", itemcount.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
# This gives the headings the anchors that they have on GitHub, so that links work in both places.
myst_heading_anchors = 4
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
# A name in single backticks is code, as it is in Markdown.
default_role = "code"
smartquotes = False
toc_object_entries_show_parents = "hide"
