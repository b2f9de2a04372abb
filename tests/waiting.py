import time


def eventually(condition):
    """Returns its first true result; fails after far longer than anything should take."""
    end = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.005)
    return result
