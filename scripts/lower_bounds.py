"""Print the requirements in setup.cfg, each held to its lower bound, for pip."""

from configparser import ConfigParser

if __name__ == "__main__":
    setup = ConfigParser()
    setup.read("setup.cfg", encoding="utf-8")
    for requirement in filter(None, setup["options"]["install_requires"].splitlines()):
        print(requirement.replace(">=", "=="))
