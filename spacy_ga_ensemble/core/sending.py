"""Large arguments of joblib's tasks, sent to a Dask cluster once."""

from typing import TypeVar

from joblib.parallel import get_active_backend

Value = TypeVar("Value")


def sent_once(value: Value) -> Value:
    """A positional argument for many tasks, which must not change afterwards.

    On a cluster it is a handle, in whose place the tasks get the value.
    """
    send = getattr(get_active_backend()[0], "send_once", None)
    return value if send is None else send(value)
