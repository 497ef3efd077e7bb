def test_x(sc22):
    assert sc22.jobs
