"""Build the package from `settings.ini`, the one home of its name, version and dependencies."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser()
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]
federated = settings["federated_requirements"].split()

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    install_requires=settings["requirements"].split(),
    extras_require={
        "federated": federated,
        "dev": federated + settings["dev_requirements"].split(),
    },
    packages=[*find_packages(include=["ehr_nb*"]), "ehr_nb.experiments", "ehr_nb.layouts"],
    package_dir={"ehr_nb.experiments": "nbs/experiments", "ehr_nb.layouts": "nbs/layouts"},
    package_data={"": ["*.ipynb", "*.yaml", "py.typed"]},
    entry_points={"console_scripts": ["ehr-nb = ehr_nb.cli:main"]},
)
