"""Forks beside a thread that is in its first call."""

import pytest


@pytest.mark.parametrize("seconds", [0, 0.001, 0.05])
def test_a_child_compiles_for_itself(run_python, seconds):
    """The thread is importing modules at first, and compiling later."""
    script = f"""
        import os, signal, threading, time, numpy, tilec
        matmul = tilec.compile("from std.matmul import matmul", simulate=True).matmul
        a = numpy.ones((64, 64), numpy.float16)
        threading.Thread(target=matmul, args=(a, a)).start()
        time.sleep({seconds})
        if (child := os.fork()) == 0:
            signal.alarm(100)
            os._exit(int((matmul(a, a) != 64).any()))
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(script, TILEC_CACHE_LIMIT="0") == "0"
