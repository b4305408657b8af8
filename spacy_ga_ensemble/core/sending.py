"""Large arguments of joblib's tasks, sent to a Dask cluster once."""

from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import joblib
from joblib.parallel import get_active_backend

Value = TypeVar("Value")

# By backend, then by `id`. Each value is kept with its handle, so no id is reused.
_sent: WeakKeyDictionary[Any, dict[int, tuple[Any, Any]]] = WeakKeyDictionary()


def sent_once(value: Value) -> Value:
    """An argument for many tasks. On a cluster, a handle that they get the value by.

    It is a task's result rather than scattered data, so that the scheduler can make
    it again when the worker that held it dies. The value must not change afterwards.
    """
    backend = get_active_backend()[0]
    client = getattr(backend, "client", None)
    # With one thread in the whole cluster, joblib runs the tasks right here.
    if client is None or joblib.effective_n_jobs(None) == 1:
        return value
    handles = _sent.setdefault(backend, {})
    if id(value) not in handles:
        # Inside a partial, where Dask does not search it for tasks.
        handles[id(value)] = value, client.submit(partial(_same, value), pure=False)
    return handles[id(value)][1]


def _same(value: Any) -> Any:
    return value
