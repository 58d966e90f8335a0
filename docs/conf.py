"""The settings of the site, which `make site` builds into build/site."""

import re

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
python_use_unqualified_type_names = True


def hide_private_constructor(app, kind, name, value, options, signature, returns):
    """Users never call a constructor that has private arguments, so its arguments are not shown."""
    return ("", returns) if kind == "class" and re.search(r"\b_", signature or "") else None


def setup(app):
    app.connect("autodoc-process-signature", hide_private_constructor)
