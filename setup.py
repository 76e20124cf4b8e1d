"""Build the package from `settings.ini`, the one home of its name, version and dependencies."""

from configparser import ConfigParser
from itertools import chain
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
extras = {name: settings[f"{name}_requirements"].split() for name in ("cluster", "federated")}
extras["dev"] = [*chain(*extras.values()), *settings["dev_requirements"].split()]
shipped = {f"ehr_nb.{name}": f"nbs/{name}" for name in ("experiments", "grids", "layouts")}

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    install_requires=settings["requirements"].split(),
    extras_require=extras,
    packages=[*find_packages(include=["ehr_nb*"]), *shipped],
    package_dir=shipped,
    package_data={"": ["*.ipynb", "*.yaml", "py.typed"]},
    entry_points={"console_scripts": ["ehr-nb = ehr_nb.cli:main"]},
)
