"""The pytest plug-in. Every pytest run loads this module, so it imports the rest only when that is used."""

import sys

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("opconform", "conformance of tensor operators").addoption
    option("--opconform", action="append", metavar="BACKEND", help="Also test this back end. Repeatable.")
    option("--opconform-examples", type=int, metavar="N", help="Programs per op and dtype.")
    option("--opconform-seed", type=int, metavar="N", help="Which cases are drawn.")
    option("--opconform-baseline", metavar="FILE", help="Known findings, which are expected failures.")


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> pytest.Collector | None:
    declarations = sys.modules.get(f"{__package__}.conformance")
    if declarations is None or not issubclass(type(obj), declarations.Conformance):
        return None
    from .pytest_items import BackendTests

    return BackendTests.from_parent(collector, name=name, declared=obj, folder=collector.path.parent)


@pytest.hookimpl(tryfirst=True)  # before -k and --deselect are applied
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    for spec in session.config.getoption("opconform") or ():
        from .conformance import Conformance
        from .pytest_items import BackendTests

        tests = BackendTests.from_parent(
            session,
            name=spec,
            nodeid=f"opconform::{spec}",
            declared=Conformance(spec),
            folder=session.config.invocation_params.dir,
        )
        items.extend(session.genitems(tests))
