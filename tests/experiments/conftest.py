from tests.reports.conftest import run, sample_files, small, systems, train_small

__all__ = ["run", "sample_files", "small", "systems", "train_small"]
