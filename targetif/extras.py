"""What to tell a user who lacks an optional part."""

from importlib.metadata import requires


def missing_extra(extra: str, user: str) -> str:
    """Say that `user` needs an extra, with a command that installs it.

    The command names the extra's own packages. The name `targetif` is not ours on PyPI.
    """
    from packaging.requirements import Requirement

    packages = [
        f'"{it.name}{it.specifier}"'
        for it in map(Requirement, requires("targetif") or ())
        if it.marker and it.marker.evaluate({"extra": extra})
    ]
    return f'{user} needs the extra "{extra}". Install it with:\n  pip install {" ".join(packages)}'
