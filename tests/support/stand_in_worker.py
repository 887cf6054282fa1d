"""Our end of a worker that is no process. Requests and replies are still encoded and checked as on the wire."""

import json

from fairstep.measure.workers.process import WorkerProcess


class StandInWorker(WorkerProcess):
    """A subclass has `take(op, **fields)` for a request, and `reply()` for the fields of its reply."""

    def _write(self, line):
        self.take(**json.loads(line))

    def _read(self, patience_s):
        return self.reply()

    def close(self):
        return ""
