"""From presets and configs to untrained pipelines."""
