import pytest


@pytest.fixture(params=["local", "remote"])
def transport(request):
    return request.param


@pytest.fixture
def ascendcl(running, transport, monkeypatch):
    """A daemon, on whose first device AscendCL is set up."""
    import acl

    devices = ["--device", "cpu,cores=2", "--device", "cpu,cores=1"]
    with running("--listen", "127.0.0.1:0", "--pool-size", "512M", *devices) as daemon:
        if transport == "remote":
            monkeypatch.setenv("NPUD_ADDRESS", daemon.grpc)
        acl.call("aclInit", None)
        acl.call("aclrtSetDevice", 0)
        yield daemon
        acl.library.aclFinalize()


@pytest.fixture
def fails():
    import acl

    def fails(code, words, function, *arguments, **options):
        with pytest.raises(acl.Failure) as caught:
            function(*arguments, **options)
        assert caught.value.code == code and words in caught.value.message, caught.value
        return True

    return fails
