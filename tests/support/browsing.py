"""Ways about the page, for the tests that drive a browser."""

from contextlib import contextmanager


def visit(page, query):
    """As a link in the page does, which spares loading it again."""
    page.evaluate("query => import('./page/address.js').then(({ go }) => go(query))", query)


def tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


@contextmanager
def unanswered(page, view):
    """Holds back the page's requests for a view, so that what it shows meanwhile does not depend on speed."""
    held, pattern = [], f"**/api/{view}?*"
    is_holding = True
    page.route(pattern, lambda route: held.append(route) if is_holding else route.continue_())
    yield
    is_holding = False
    for route in held:
        route.continue_()
