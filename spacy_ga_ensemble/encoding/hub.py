"""One commit of a model on the Hugging Face hub, through the hub's own cache."""

import re
from pathlib import Path

from spacy_ga_ensemble.core.errors import EnsembleError
from spacy_ga_ensemble.encoding.extra import library

_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


class HubModel:
    """Where the hub cannot be reached, earlier downloads serve."""

    def __init__(self, name: str, revision: str | None, first_file: str) -> None:
        self._name = name
        if not _NAME.fullmatch(name) or Path(name).exists():
            raise self._unknown()
        self._hub = library("huggingface_hub")
        self._errors = errors = library("huggingface_hub.errors")
        self._failure: Exception | None = None
        self.commit = revision
        try:
            # This asks once. A download would retry for half a minute or more.
            url = self._hub.hf_hub_url(name, first_file, revision=revision)
            self._hub.get_hf_file_metadata(url)
        except errors.RevisionNotFoundError as error:
            raise EnsembleError(
                f"The encoder {name} has no revision {revision!r}."
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise self._unknown() from error
        except errors.EntryNotFoundError:
            return
        except Exception as error:  # the hub's HTTP library differs between versions
            self._failure = error
        if path := self.find(first_file):
            self.commit = path.parent.name  # as the cache names its folders

    def find(self, file: str) -> Path | None:
        """None if the model has no such file."""
        if self._failure is not None:
            kept = self._hub.try_to_load_from_cache(
                self._name, file, revision=self.commit
            )
            if kept is None:
                raise self._failed(file, self._failure) from self._failure
            return Path(kept) if isinstance(kept, str) else None
        try:
            path = self._hub.hf_hub_download(self._name, file, revision=self.commit)
        except self._errors.LocalEntryNotFoundError as error:
            raise self._failed(file, error.__cause__ or error) from error
        except self._errors.EntryNotFoundError:
            return None
        except Exception as error:
            raise self._failed(file, error) from error
        return Path(path)

    def _unknown(self) -> EnsembleError:
        return EnsembleError(
            f"The encoder {self._name!r} is neither a folder nor a model that you can "
            "read on the Hugging Face hub, such as FacebookAI/roberta-base. For a "
            "private or gated model, set HF_TOKEN."
        )

    def _failed(self, file: str, cause: BaseException) -> EnsembleError:
        return EnsembleError(
            f"Could not download {file} of the encoder {self._name} from the Hugging "
            "Face hub. Check the name and the network, or give a folder that holds "
            f"the model. ({' '.join(str(cause).split())})"
        )
