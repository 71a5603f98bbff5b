"""Run a notebook with papermill, in this same Python, whatever kernels are registered."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from perfkit.core.errors import PerfkitError
from perfkit.report.notebooks import Notebook

_USER_ERRORS = ("PerfkitError", "InputError", "MachineError")


class _ThisPython(AsyncKernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(
            argv=[*launch, "--HistoryManager.enabled=False"],
            language="python",
            # CI often sets MPLBACKEND=Agg, with which a notebook shows no figure.
            env={"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
        )

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # The cells' output reaches the notebook. This is only the kernel's own start-up chatter.
        await super().start_kernel(**options, stderr=subprocess.DEVNULL)


def execute(notebook: Notebook, parameters: Mapping[str, Any]) -> NotebookNode:
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as sockets:
        manager = _ThisPython()
        # Socket files are private to the user, and notebooks that start at once cannot race for
        # a port. Windows has none, and a socket's path cannot be long.
        if os.name == "posix" and len(sockets) < 80:
            manager.transport, manager.ip = "ipc", str(Path(sockets, "kernel"))
        try:
            return papermill.execute_notebook(
                str(notebook.path),
                None,
                parameters=dict(parameters),
                kernel_name="python3",
                language="python",
                progress_bar=False,
                request_save_on_cell_execute=False,
                km=manager,
            )
        except papermill.PapermillExecutionError as error:
            cause = error.evalue
            if error.ename not in _USER_ERRORS:
                cause = f"{error.ename}: {cause}\nin the cell:\n{error.source}"
            raise PerfkitError(f"the {notebook.name} notebook failed: {cause}") from None
        except (DeadKernelError, RuntimeError) as error:
            raise PerfkitError(f"the {notebook.name} notebook's kernel died: {error}") from None
        finally:
            if manager.has_kernel:
                run_sync(manager.shutdown_kernel)(now=True)
