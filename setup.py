"""The one setting that setup.cfg cannot hold: found packages plus a mapped one."""

from setuptools import find_namespace_packages, setup

found = find_namespace_packages(
    include=["spacy_ga_ensemble", "spacy_ga_ensemble.*"], exclude=["*.__pycache__"]
)
setup(packages=[*found, "spacy_ga_ensemble.configs"])
