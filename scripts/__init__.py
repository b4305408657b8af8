"""The steps of project.yml that need more than a fixed command line."""
