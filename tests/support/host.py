"""A host for the jail, as a script that needs only the standard library, so that any user's Python can run it.

It takes the path of `jurat_sandbox`'s parent, then the system calls to refuse, as a container's own filter would.
"""

import json
import os
import signal
import sys
import time

sys.path.insert(0, sys.argv[1])
from jurat_sandbox import kernel, wire
from jurat_sandbox.jail import Jail, Limits

if refused := [name for name in sys.argv[2].split(",") if name]:
    assert kernel.no_new_privileges()
    assert kernel.filter_calls(refused, kernel.REFUSE, kernel.ALLOW)
if sys.argv[3:]:
    os.execv(sys.argv[3], sys.argv[3:])

signals = []
signal.signal(signal.SIGUSR1, lambda *_: signals.append("signalled"))
order = json.load(sys.stdin)
os.environ["PLANTED"] = order["secret"]
planted = os.open(order["file"], os.O_RDONLY)
os.set_inheritable(planted, True)
jail = Jail(Limits(seconds=1, wall_seconds=8), guarded=False, forking=order["forking"])
found = {"layers": jail.probe()[0], "uid": os.getuid(), "signals": signals, "seconds": {}}
for name, source in order["checks"].items():
    began = time.monotonic()
    context = order | {"host": os.getpid(), "descriptor": planted, "secret": None}
    found[name] = jail.run(wire.pack({"source": source}, [json.dumps([{}, context])]))
    found["seconds"][name] = time.monotonic() - began
jail.close()
print(json.dumps(found))
