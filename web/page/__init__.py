"""The page's HTML, CSS and ES modules, which are served as they are."""
