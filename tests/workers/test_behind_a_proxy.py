"""wss:// through nginx, with a private certificate authority."""

import socket
import subprocess

import pytest

from harness import eventually
from services import free_port, program

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    map $http_upgrade $connection_upgrade {{ default upgrade; '' ''; }}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.key;
        location /fluksio/ {{
            proxy_pass {engine}/;
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $connection_upgrade;
            proxy_buffering off;
            proxy_request_buffering off;
            client_max_body_size 0;
        }}
    }}
}}
"""


@pytest.fixture(scope="module")
def proxy(engine, tmp_path_factory):
    """The port of nginx, and the authority's certificate."""
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()

    def certify(name, *words):
        command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *words]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    certify("ca", "-addext", "keyUsage=keyCertSign")
    leaf = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    certify("server", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, engine=engine.url))
    with subprocess.Popen(
        [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    ) as nginx:

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(listens)
            yield port, folder / "ca.pem"
        finally:
            nginx.terminate()


def test_calls_and_artifacts_pass_through_the_proxy(engine, agent, proxy):
    port, authority = proxy
    url = f"wss://localhost:{port}/fluksio/api/v1/workers/attach"
    agent("--ca-file", authority, url=url).attached()
    source = """
        import fluksio
        def process(a):
            return {"b": fluksio.save_artifact(open(fluksio.load_artifact(a), "rb").read() * 2)}
    """
    given = {"a:artifact": engine.client.upload(b"x" * 3_000_000)}

    run = engine.execute(engine.single(source, ["b:artifact"], given, device="gpu"))

    assert run.download("b") == b"x" * 6_000_000


@pytest.mark.parametrize(("host", "trusted"), [("localhost", False), ("127.0.0.1", True)])
def test_an_untrusted_or_misnamed_certificate_stops_the_agent(agent, proxy, host, trusted):
    port, authority = proxy
    url = f"wss://{host}:{port}/fluksio/api/v1/workers/attach"

    code, log = agent(*["--ca-file", authority] * trusted, url=url).exit()

    assert code == 1 and "certificate is not trusted" in log
