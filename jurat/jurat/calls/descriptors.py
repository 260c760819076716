"""How many files this process may open."""

import sys

_KEPT_FOR_OTHERS = 96  # for the database, the broker, the API's clients and Python itself


def socket_budget() -> int:
    """How many connections this process may open, after raising its limit as far as it is allowed."""
    if sys.platform == "win32":
        return 400
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS reports no hard limit, yet refuses more than 10,240.
    wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return max(max(soft, wanted) - _KEPT_FOR_OTHERS, 8)
