"""Rules for the whole suite: the tests, the tutorials and the manual's samples."""

import os
import signal
import sys
import tempfile
import types

import pytest

# One for each worker, so that kernels share neither a history nor the user's start-up files.
IPYTHON_FOLDER = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
# Files are signed with a secret of the suite's own, in its subprocesses and kernels too.
SECRET_FOLDER = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


def pytest_configure():
    os.environ["BANDITLAB_SECRET_FILE"] = os.path.join(SECRET_FOLDER.name, "secret")
    # A shell's background job ignores Ctrl-C, and the tests that press it would then never end.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure():
    IPYTHON_FOLDER.cleanup()
    SECRET_FOLDER.cleanup()


@pytest.fixture
def cell(monkeypatch):
    """Runs code as a notebook does, and returns its variables."""
    monkeypatch.setitem(sys.modules, "__main__", main := types.ModuleType("__main__"))

    def run(source):
        exec(source, vars(main))
        return main

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep each file on one worker: cells share a kernel, and tests share compiled code."""
    for item in items:
        if item.get_closest_marker("xdist_group") is None:
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """Start notebooks' kernels without notices and progress bars, which come and go with speed."""
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb":
            patch.setenv("BANDITLAB_QUIET", "1")
            patch.setenv("IPYTHONDIR", IPYTHON_FOLDER.name)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Run cells with history, as JupyterLab does: without it IPython ignores a final semicolon."""
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb":
            client = item.parent.kernel.kc
            execute = client.execute

            def execute_with_history(code, **options):
                return execute(code, **options | {"store_history": True})

            patch.setattr(client, "execute", execute_with_history)
        return (yield)


def fail_if_skipped_in_ci(report):
    in_ci = os.environ.get("CI", "").lower() in ("true", "1")
    if in_ci and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped when CI is set. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))
