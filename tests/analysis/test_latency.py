from spherical.analysis.latency import time_interleaved


def test_timing_gives_the_repeats_or_stops_after_one_timed_round_when_time_is_up():
    calls = {"a": int, "b": float}
    assert [len(times) for times in time_interleaved(calls, 25).values()] == [25, 25]
    assert [len(times) for times in time_interleaved(calls, 25, seconds=0).values()] == [10, 10]
