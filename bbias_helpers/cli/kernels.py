"""The kernels of a run. Importing the libraries takes as long as a notebook does, so kernels are reused."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from jupyter_core.utils import run_sync

# A kernel that is told to end may flush a socket that it has closed, and tornado then prints a traceback.
QUIET = ["--log-level=CRITICAL", "-c", "__import__('logging').getLogger('tornado').setLevel('CRITICAL')"]
COMMAND = [sys.executable, "-m", "ipykernel_launcher", *QUIET, "-f", "{connection_file}"]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
FORGET = "get_ipython().reset(); __import__('ipywidgets').Widget.close_all()"


class ThisPython(AsyncKernelManager):
    """The user's own `python3` kernel may be another environment, without this package."""

    kernel_spec = KernelSpec(argv=COMMAND, env=ONE_THREAD)
    _client: Any = None

    def client(self, **options: Any) -> Any:
        """A new client, in place of the last. papermill leaves its own open on a kernel that it is lent."""
        self._disconnect()
        self.session.session = str(uuid4())  # the kernel would not answer a second client of one name
        self._client = super().client(**options)
        return self._client

    def _disconnect(self) -> None:
        if self._client:
            self._client.stop_channels()
            self._client = None

    def forget(self) -> None:
        """Delete the variables and widgets."""
        client = self.client()
        client.execute(FORGET, silent=True)
        run_sync(client.get_shell_msg)(timeout=60)

    def close(self, *, now: bool = False) -> None:
        self._disconnect()
        if self.has_kernel:
            run_sync(self.shutdown_kernel)(now=now)


class Kernels:
    """Each thread keeps one kernel, which forgets its variables between notebooks."""

    def __init__(self) -> None:
        self._all: list[ThisPython] = []
        self._idle: dict[int, ThisPython] = {}

    @contextmanager
    def lent(self, *, shared: bool) -> Iterator[ThisPython]:
        """A kernel for one notebook, which papermill starts if need be. Unless `shared`, it is used once."""
        kernel = self._idle.pop(threading.get_ident(), None) if shared else None
        if kernel:
            kernel.forget()
        else:
            self._all.append(kernel := ThisPython(cache_ports=True))
        try:
            yield kernel
            if shared:
                self._idle[threading.get_ident()] = kernel
        finally:
            if kernel not in self._idle.values():
                kernel.close()

    def _running(self) -> list[Any]:
        return [kernel.provisioner for kernel in self._all if kernel.has_kernel]

    def interrupt(self) -> None:
        """Interrupt the cell that each kernel is running."""
        for process in self._running():
            run_sync(process.send_signal)(signal.SIGINT)

    def kill(self) -> None:
        """End every kernel now, with whatever it is running."""
        for process in self._running():
            run_sync(process.kill)()

    def close(self) -> None:
        """Remove the idle kernels' sockets and files, once no thread needs them."""
        for kernel in self._idle.values():
            kernel.close(now=True)
