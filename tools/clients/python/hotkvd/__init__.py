"""A client of hotkvd. Importing it also gives `limits` the storage schemes hotkvd:// and async+hotkvd://."""

from ._client import AsyncClient, Client
from ._decisions import Decision, Decisions, Denied, Part
from ._hold import Hold
from ._link import HotkvdError, Unavailable
from ._storage import AsyncStorage, Storage

__all__ = ["AsyncClient", "AsyncStorage", "Client", "Decision", "Decisions", "Denied", "Hold", "HotkvdError", "Part",
           "Storage", "Unavailable"]
